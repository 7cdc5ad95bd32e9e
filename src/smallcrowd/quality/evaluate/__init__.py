"""Models and rules compared on gold, by cross-validation."""
