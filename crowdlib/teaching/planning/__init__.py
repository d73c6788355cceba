"""The best policy for a known model, between proven bounds."""
