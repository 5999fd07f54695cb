"""What every transformer shares: choosing its columns, and applying itself to any container."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Self

from sklearn.base import TransformerMixin

from dimbal.containers.inputs import Inputs
from dimbal.library.features import Columns, KnowsColumns, unfitted_on_failure


class Transformer(TransformerMixin, KnowsColumns):
    columns: Columns = None

    def fit(self, X: Any, y: Any = None) -> Self:
        with unfitted_on_failure(self):
            inputs = Inputs(X)
            self._learn_columns(inputs)
            inputs.run(self._fit(inputs))
        return self

    def transform(self, X: Any) -> Any:
        return self._mapped(self._transform, X)

    async def _chosen(self, inputs: Inputs, kind: str) -> list[Hashable]:
        if self.columns is not None:
            chosen: list[Any] = list(dict.fromkeys(inputs.named(self.columns)))
            return chosen if self._had_names else sorted(chosen)  # A whole array is read in its own order.
        return [name for name, found in (await inputs.kinds()).items() if found == kind]

    async def _fit(self, inputs: Inputs) -> None:
        raise NotImplementedError

    def _transform(self, X: Any) -> Any:
        raise NotImplementedError
