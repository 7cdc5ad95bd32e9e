"""Learning: the problem, each task's candidate classes, and the EM loop over them."""
