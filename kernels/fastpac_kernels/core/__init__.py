"""Compilation, random draws and selection, shared by every subject."""
