"""The MDP, the ways to build one, and its files."""
