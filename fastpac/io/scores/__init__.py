"""Tables of recorded scores, in the layouts that people keep them in."""
