"""The versions of the libraries behind a run's model, for its manifest."""

import importlib
import importlib.metadata
import platform

from dimbal.models.base import Model

_ALWAYS = (
    *("dimbal", "dask", "distributed", "duckdb", "pandas", "pyarrow"),
    *("numpy", "scipy", "numba", "llvmlite", "scikit-learn"),
)


def versions_of(model: Model) -> dict[str, str]:
    """The model's own packages are asked directly, because their distributions may have other names."""
    own = (name for name in model.libraries if name != "sklearn")
    return {
        "python": platform.python_version(),
        **{name: str(getattr(importlib.import_module(name), "__version__", "unknown")) for name in own},
        **{name: importlib.metadata.version(name) for name in _ALWAYS},
    }
