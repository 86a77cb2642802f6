"""See why a search succeeds or fails: landscapes, searches and Local Optima Networks."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
