"""Learning a policy from samples: from a simulator, or along one trajectory."""
