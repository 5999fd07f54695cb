"""The methods that a subclass of one of scikit-learn's meta-estimators applies a block at a time."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from sklearn.utils.metaestimators import available_if


def row_by_row(base: type, exists: Callable[[Any, str], Any], name: str) -> Any:
    """`base`'s method of this name, done by the estimator's `_apply`, wherever `exists(estimator, name)`."""

    @available_if(lambda estimator: exists(estimator, name))
    @wraps(getattr(base, name))
    def method(self: Any, X: Any, **params: Any) -> Any:
        return self._apply(name, X, params)

    return method
