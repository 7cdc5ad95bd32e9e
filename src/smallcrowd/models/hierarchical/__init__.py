"""The default model. docs/models.md states it on one page."""
