"""What all models share: the problem, its layout, the expected counts and the compiled loops."""
