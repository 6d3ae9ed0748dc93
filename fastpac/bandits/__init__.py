"""Arms, the algorithms that race them, and their results."""
