"""Tables and model files, read as plain arrays."""
