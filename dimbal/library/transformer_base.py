"""What every transformer shares: choosing its columns, and applying itself to any container."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Self

from sklearn.base import TransformerMixin

from dimbal.containers.inputs import Inputs
from dimbal.library.features import Columns, KnowsColumns, unfitted_on_failure


class Transformer(TransformerMixin, KnowsColumns):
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

    def transform(self, X: Any) -> Any:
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
        return self._mapped(self._transform, X)

    async def _chosen(self, inputs: Inputs, kind: str) -> list[Hashable]:
        if self.columns is not None:
            chosen: list[Any] = list(dict.fromkeys(inputs.named(self.columns)))
            return chosen if self._had_names else sorted(chosen)  # An array's columns are read in order.
        return [name for name, its_kind in (await inputs.kinds()).items() if its_kind == kind]

    async def _fit(self, inputs: Inputs) -> None:
        raise NotImplementedError

    def _transform(self, X: Any) -> Any:
        raise NotImplementedError
