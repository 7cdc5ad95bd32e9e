"""The rule file: its archive, and a reader for each version of the format."""
