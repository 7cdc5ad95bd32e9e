"""From bytes and frames to tables: a file for each kind of source."""
