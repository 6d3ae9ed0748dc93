"""Sweeps, orders and graph searches over a known MDP."""
