"""From tables in the caller's own ids and classes to numbered arrays."""
