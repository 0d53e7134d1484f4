"""Checks for your own models."""

from dr4sr.testing.conformance import check_encoder

__all__ = ["check_encoder"]
