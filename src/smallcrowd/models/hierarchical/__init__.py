"""The default model. docs/method/models.md states it on one page."""
