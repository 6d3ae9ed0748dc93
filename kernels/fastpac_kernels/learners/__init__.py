"""The learners, their drivers, and the certificates that their samples give."""
