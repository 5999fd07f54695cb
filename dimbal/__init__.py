"""Imbalanced learning at cluster scale, on Dask."""

import lazy_loader

__version__ = "0.1.0"

# Each name in __init__.pyi is imported on first use, so that `import dimbal` and `dimbal --help` are instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
