"""A file per model, on one EM loop that returns a `Fit`."""
