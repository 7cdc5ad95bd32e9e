"""What a fit learned, as plain arrays, and the one scorer that reads it for `predict`, rules and saved models."""
