"""The versions of the libraries behind a run's model, for its manifest."""

import platform
import re
from importlib import import_module
from importlib.metadata import version

from dimbal.models.base import Model
from dimbal.models.estimator import Sklearn
from dimbal.serving.probe import MODULES

_ALWAYS = "dimbal dask distributed duckdb pandas pyarrow numpy scipy numba llvmlite scikit-learn safetensors"


def versions_of(model: Model) -> dict[str, str]:
    """The model's own modules are asked directly: XGBoost, for one, is installed under several names."""
    modules = [MODULES[model.kind]] if model.kind in MODULES else []
    if isinstance(model, Sklearn):
        modules += ["skops", re.split("[.:]", model.estimator)[0]]
    own = {
        name: getattr(import_module(name), "__version__", "unknown") for name in modules if name != "sklearn"
    }
    return {
        "python": platform.python_version(),
        **{name: version(name) for name in _ALWAYS.split()},
        **{name: str(found) for name, found in own.items()},
    }
