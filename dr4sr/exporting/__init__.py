"""A run's training set, with its held-out sets, in the forms that other frameworks read."""
