"""Determinantal point processes: kernels, likelihoods, greedy MAP and exact sampling.

Everything is batched over the first dimension, and -1 marks an empty slot in a list or set.
"""
