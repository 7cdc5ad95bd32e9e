"""The default model and the vote among many classes: only seen confusions, and a short list of classes per task."""
