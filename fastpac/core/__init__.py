"""Checks, seeds, threads and tables, shared by every subject."""
