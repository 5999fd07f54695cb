"""Stores a scikit-learn estimator with skops, and loads nothing but types known to run no code."""

import json
import warnings
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

from dimbal.errors import DataError, JobError
from dimbal.models.tree import check_branches

_ESTIMATOR, _ABOUT = "estimator.skops", "estimator.json"
_TREE = "sklearn.tree._tree.Tree"
_BINNED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"

# Trusted besides skops' own list. Each holds only arrays and settings. skops stores a type under the
# name of the module that defines it, which is often private, so a test checks that these still exist.
TRUSTED_TYPES = (
    _TREE,
    _BINNED_TREE,
    "imblearn.ensemble._easy_ensemble.EasyEnsembleClassifier",
    "imblearn.ensemble._forest.BalancedRandomForestClassifier",
    "imblearn.pipeline.Pipeline",
    "imblearn.under_sampling._prototype_selection._random_under_sampler.RandomUnderSampler",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
)


def estimator_to_files(estimator: Any, **about: Any) -> dict[str, bytes]:
    """`about` is stored beside it, as JSON."""
    from skops import io

    stored = io.dumps(estimator)
    if unsafe := _unsafe_types(stored):
        raise JobError(
            f"{type(estimator).__name__} cannot be saved safely: loading it would mean trusting {unsafe}. "
            "Choose one of scikit-learn's own classifiers, or one of dimbal's models."
        )
    about = {"scikit-learn": version("scikit-learn"), **about}
    return {_ESTIMATOR: stored, _ABOUT: json.dumps(about).encode()}


def estimator_from_files(files: Mapping[str, bytes], width: int) -> tuple[Any, dict[str, Any]]:
    from sklearn.exceptions import InconsistentVersionWarning
    from skops import io

    if unsafe := _unsafe_types(files[_ESTIMATOR]):
        raise DataError(f"The model's files ask for {unsafe}, which could run code. Train it again.")
    # Whether another version gives the same scores is checked in serving/probe.py.
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        estimator = io.loads(files[_ESTIMATOR], trusted=list(TRUSTED_TYPES))
    # scikit-learn follows a tree's branches without checking them.
    for part in _objects_in(estimator, set()):
        name = f"{type(part).__module__}.{type(part).__name__}"
        if name == _TREE:
            left = part.children_left
            check_branches(left, part.children_right, part.feature, left == -1, width)
        elif name == _BINNED_TREE:
            nodes = part.nodes
            check_branches(nodes["left"], nodes["right"], nodes["feature_idx"], nodes["is_leaf"] > 0, width)
    return estimator, json.loads(files[_ABOUT])


def _unsafe_types(stored: bytes) -> str:
    from skops import io

    return ", ".join(name for name in io.get_untrusted_types(data=stored) if name not in TRUSTED_TYPES)


def _objects_in(value: Any, seen: set[int]) -> Iterator[Any]:
    """The value and every object inside it."""
    if id(value) in seen:
        return
    seen.add(id(value))
    yield value
    if isinstance(value, np.ndarray):
        inner: Any = value.flat if value.dtype == object else ()
    elif isinstance(value, list | tuple):
        inner = value
    else:
        inner = (value if isinstance(value, dict) else getattr(value, "__dict__", {})).values()
    for item in inner:
        yield from _objects_in(item, seen)
