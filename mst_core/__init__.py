"""Restyle music from words or a picture, and keep the tune.

The public names are listed in `__init__.pyi`. They load on first use, so importing costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
