"""Drawing labels from a described crowd."""
