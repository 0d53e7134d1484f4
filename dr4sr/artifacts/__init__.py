"""Stored outputs: files that appear whole, in folders keyed by what made them."""
