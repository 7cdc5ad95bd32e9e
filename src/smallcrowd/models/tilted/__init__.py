"""The default model's emission: the crowd's error rates, tilted by each worker. docs/method/models.md states it."""
