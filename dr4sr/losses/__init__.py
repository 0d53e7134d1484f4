"""Losses. Each gives one value per example; the trainer weights and reduces them."""
