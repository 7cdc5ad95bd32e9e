"""From a task's labels to the probability of each class, label by label."""
