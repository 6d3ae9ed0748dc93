"""Learning along one trajectory: E3 and the learners it is compared to."""
