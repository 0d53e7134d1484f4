"""Checks for your own models and sources."""

from dr4sr.testing.conformance import check_encoder
from dr4sr.testing.sources import check_source

__all__ = ["check_encoder", "check_source"]
