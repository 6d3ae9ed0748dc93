"""Sampling an MDP, the evidence that it yields, and the learners built on both."""
