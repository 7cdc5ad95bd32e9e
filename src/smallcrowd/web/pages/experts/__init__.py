"""The experts' pages: the queue, and the review of one record."""
