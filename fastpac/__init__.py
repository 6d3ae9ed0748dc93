"""Find a near-best option or policy, and prove how sure you are."""

import lazy_loader

# The names are in __init__.pyi. Importing them all would add half a second to every start.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
