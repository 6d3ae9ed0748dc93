"""Bandit algorithms as state machines, the sources they sample and the driver between."""
