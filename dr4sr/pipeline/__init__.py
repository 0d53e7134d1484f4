"""The stages, the comparison of variants, and the tables."""
