"""The one training loop, the personalizer and the bi-level step."""
