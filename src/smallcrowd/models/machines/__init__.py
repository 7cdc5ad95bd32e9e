"""Machines as voters that have to earn their trust: from their outputs to a prior for each task."""
