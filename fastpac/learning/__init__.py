"""Learning a near-optimal policy from samples."""
