"""Agents that learn along one trajectory, and the drivers that step them."""
