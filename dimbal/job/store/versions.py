"""The versions of the libraries behind a model, for a run's manifest and for its saved fits."""

import platform
import re
from importlib import import_module
from importlib.metadata import version

from dimbal.models.base import Model
from dimbal.models.estimator import Sklearn
from dimbal.serving.probe import MODULES

_ALWAYS = "dimbal dask distributed duckdb pandas pyarrow numpy scipy numba llvmlite scikit-learn safetensors"


def versions_of(model: Model) -> dict[str, str]:
    always = {name: version(name) for name in _ALWAYS.split()}
    return {"python": platform.python_version(), **always, **own_versions(model)}


def own_versions(model: Model) -> dict[str, str]:
    """Of the libraries that train or score it. They are asked directly: XGBoost has several package names."""
    modules = [MODULES[model.kind]] if model.kind in MODULES else []
    if isinstance(model, Sklearn):
        modules += ["skops", re.split("[.:]", model.estimator)[0]]
    own = {"scikit-learn": version("scikit-learn")} if "sklearn" in model.libraries else {}
    return own | {
        name: str(getattr(import_module(name), "__version__", "unknown"))
        for name in modules
        if name != "sklearn"  # Slow to import.
    }
