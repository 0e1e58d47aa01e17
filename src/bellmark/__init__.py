"""Bellmark: solve decision problems exactly, and score learners against the optimum.

The public names are listed in `__init__.pyi`. Each loads on first use, so importing the package
imports no heavy library.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
