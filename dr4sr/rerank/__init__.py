"""Diverse lists from anyone's scores and embeddings. `plain.diversify` is the way in."""
