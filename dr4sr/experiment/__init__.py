"""What to train, building it, and comparing the results."""
