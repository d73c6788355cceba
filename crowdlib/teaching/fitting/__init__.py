"""A crowd from its log."""
