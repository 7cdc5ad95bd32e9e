"""The files of rules and of saved models."""
