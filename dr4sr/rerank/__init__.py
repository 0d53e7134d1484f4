"""Diverse lists from anyone's scores and embeddings. `registry.diversify` is the way in."""
