"""From labels to a consensus: a file per model, and the pipeline that they share."""
