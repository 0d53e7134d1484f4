"""Training sets: the sources of training data, and their mixtures."""
