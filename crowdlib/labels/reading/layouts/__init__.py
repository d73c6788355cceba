"""Plain tables, by what they have a row for."""
