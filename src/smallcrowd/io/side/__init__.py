"""The tables that go beside the labels: gold, task priors and worker groups."""
