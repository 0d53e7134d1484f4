"""Logs, vocabularies, sequences, splits and batches."""
