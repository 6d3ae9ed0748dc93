"""An answer as a page, for a reader who has never heard of fastpac."""
