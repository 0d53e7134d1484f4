"""A small learned ranker over count tables and item content, which labels training data."""
