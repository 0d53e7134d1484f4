"""A recommender over HTTP."""
