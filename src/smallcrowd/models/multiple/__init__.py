"""Tasks that can have several classes."""
