"""Stored runs, and the recommender that serves their models."""
