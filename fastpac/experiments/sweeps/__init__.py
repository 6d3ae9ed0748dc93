"""Grids of experiments: from a study to its cells, their runs and one table."""
