"""Metric learning: distances as similarities, and the models with a vector for each user."""
