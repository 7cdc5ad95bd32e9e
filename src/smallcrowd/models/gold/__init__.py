"""What gold says of a consensus, beyond what a model learns from it."""
