"""Simulated arms: the problems that bandit algorithms run on."""
