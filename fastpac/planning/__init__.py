"""Exact planning and policy evaluation on a known MDP."""
