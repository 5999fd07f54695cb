"""What every transformer shares: choosing its columns, and applying itself to any container."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Self

from sklearn import get_config
from sklearn.base import TransformerMixin

from dimbal.containers.arrow import is_arrow, with_columns
from dimbal.containers.inputs import Inputs
from dimbal.library.features import Columns, KnowsColumns, unfitted_on_failure


class _InMemory(TransformerMixin, KnowsColumns):
    """scikit-learn wraps this `transform`, so that it follows `set_output`."""

    def transform(self, X: Any) -> Any:
        return self._transform(X)

    def _transform(self, X: Any) -> Any:
        raise NotImplementedError


class _AnyContainer:
    """Outside scikit-learn's classes, whose wrapping would collect a Dask result on the client."""

    def transform(self: Any, X: Any) -> Any:
        """Transform the chosen columns, and pass the others through.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.

        Returns
        -------
        array or DataFrame
            The same rows, in the kind of container that came in. Lazy for Dask input.
        """
        return self._mapped(self._transform_in_memory, X)

    def fit_transform(self: Any, X: Any, y: Any = None) -> Any:
        """Call `fit`, and then `transform` on the same rows."""
        return self.fit(X, y).transform(X)


class Transformer(_AnyContainer, _InMemory):
    """A transformer that changes some columns and passes the others through.

    Parameters
    ----------
    columns : list, str or None
        The columns to change, by name, by position or as a mask. None chooses all of a suitable type.
    """

    columns: Columns = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the chosen columns.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.
        y : any, default=None
            Ignored. Pipelines pass it.

        Returns
        -------
        self
            The fitted transformer.
        """
        with unfitted_on_failure(self):
            inputs = Inputs(X)
            self._learn_columns(inputs)
            inputs.run(self._fit(inputs))
        return self

    def _transform_in_memory(self, X: Any) -> Any:
        result = _InMemory.transform(self, X)
        output = getattr(self, "_sklearn_output_config", {}).get(
            "transform", get_config()["transform_output"]
        )
        return self._as_given(X, result) if output == "default" else result

    def _as_given(self, X: Any, result: Any) -> Any:
        return with_columns(X, result, self._unchanged) if is_arrow(X) else result

    @property
    def _unchanged(self) -> list[Hashable]:
        changed = {*self._layout.numeric, *self._layout.levels}
        return [name for name in self._columns if name not in changed]

    async def _chosen(self, inputs: Inputs, kind: str) -> list[Hashable]:
        if self.columns is not None:
            chosen: list[Any] = list(dict.fromkeys(inputs.named(self.columns)))
            return chosen if self._had_names else sorted(chosen)  # An array's columns are read in order.
        return [name for name, its_kind in (await inputs.kinds()).items() if its_kind == kind]

    async def _fit(self, inputs: Inputs) -> None:
        raise NotImplementedError
