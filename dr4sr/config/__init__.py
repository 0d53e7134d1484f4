"""Typed settings, presets and recipes."""
