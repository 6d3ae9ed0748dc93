"""The fastpac command."""
