"""Many runs of an algorithm, and what they show."""
