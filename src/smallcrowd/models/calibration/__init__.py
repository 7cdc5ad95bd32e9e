"""From a model's evidence to probabilities that can be reported: one regression, and one loop over folds."""
