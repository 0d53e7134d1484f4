"""Target models: encoders, similarities, and the model that joins them to item embeddings."""
