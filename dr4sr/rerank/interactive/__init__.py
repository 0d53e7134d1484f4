"""Recommending over rounds to simulated users: D2RL, C2UCB and a static list."""
