"""What the questions return."""
