"""Scalers, an imputer and an encoder. Each changes the columns it suits and passes the others through."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin

from dimbal.containers.columns import column_names
from dimbal.containers.inputs import Inputs
from dimbal.errors import JobError
from dimbal.kernels.columns import rescaled
from dimbal.library.transformer_base import Transformer
from dimbal.parameters import Count
from dimbal.prepare.levels import commonest_levels, slots
from dimbal.prepare.numbers import Scaling, fit_scaling
from dimbal.table.design import Design
from dimbal.table.encoding import encode_block
from dimbal.table.layout import Layout
from dimbal.table.levels import MISSING, as_text
from dimbal.table.table import Table


class _Rescaler(OneToOneFeatureMixin, Transformer):
    async def _fit(self, inputs: Inputs) -> None:
        numeric = await self._chosen(inputs, "numeric")
        self._layout = inputs.layout = Layout(numeric, {}, inputs.number_type(numeric))
        self._scaling = await self._scaling_of(await inputs.table(classified=False))

    async def _scaling_of(self, table: Table) -> Scaling:
        raise NotImplementedError

    def _transform(self, X: Any) -> Any:
        scaling = self._scaling
        return self._rescaled(X, scaling.fill, scaling.centre, 1 / scaling.spread)

    def _rescaled(self, X: Any, fill: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Any:
        records, layout = self._matched(X), self._layout
        numbers = rescaled(layout.numbers(records), fill, centre, scale)
        if list(layout.numeric) == self._columns:
            if not column_names(X):
                return numbers
            return pd.DataFrame(numbers, records.index, records.columns, copy=False)
        frame = pd.DataFrame(records, copy=False).copy(deep=False)
        frame[list(layout.numeric)] = numbers
        return frame if column_names(X) else frame.to_numpy()


class _Scaler(_Rescaler):
    """Missing values are skipped in `fit` and stay missing."""

    def inverse_transform(self, X: Any) -> Any:
        return self._mapped(self._inverse, X)

    def _inverse(self, X: Any) -> Any:
        scaling = self._scaling
        return self._rescaled(X, scaling.fill, -scaling.centre / scaling.spread, scaling.spread)


class StandardScaler(_Scaler):
    """Mean 0 and standard deviation 1 for the numeric columns, or for `columns`."""

    with_mean: bool = True
    with_std: bool = True

    async def _scaling_of(self, table: Table) -> Scaling:
        found = await fit_scaling(table, "standard", "zero")
        self.mean_, self.scale_ = found.centre, found.spread
        return _keeping_gaps(found, self.with_mean, self.with_std)


class RobustScaler(_Scaler):
    """Median 0 and interquartile range 1, from exact quantiles."""

    with_centering: bool = True
    with_scaling: bool = True

    async def _scaling_of(self, table: Table) -> Scaling:
        found = await fit_scaling(table, "robust", "zero")
        self.center_, self.scale_ = found.centre, found.spread
        return _keeping_gaps(found, self.with_centering, self.with_scaling)


class MinMaxScaler(_Scaler):
    """The training rows span `feature_range`."""

    feature_range: tuple[float, float] = field(default=(0, 1), kw_only=False)

    async def _scaling_of(self, table: Table) -> Scaling:
        low, high = self.feature_range
        if low >= high:
            raise JobError(f"feature_range must rise, as (0, 1) does, but is {self.feature_range}.")
        found = await fit_scaling(table, "minmax", "zero")
        self.data_min_, self.scale_ = found.centre, (high - low) / found.spread
        self.min_ = low - self.data_min_ * self.scale_
        return _keeping_gaps(Scaling(found.fill, found.centre - low / self.scale_, 1 / self.scale_))


class SimpleImputer(_Rescaler):
    """Fills the gaps in numeric columns. A column with no values becomes zeros."""

    strategy: Literal["mean", "median", "constant"] = "mean"
    fill_value: float = 0.0

    async def _scaling_of(self, table: Table) -> Scaling:
        if self.strategy == "constant":
            zeros = np.zeros(len(self._layout.numeric))
            found = Scaling(zeros + self.fill_value, zeros, zeros + 1)
        else:
            found = await fit_scaling(table, "none", self.strategy)
        self.statistics_ = found.fill
        return found


class OneHotEncoder(Transformer):
    """A column for each of the commonest `max_categories` levels. A rare or unseen level is all zeros.

    It encodes `columns`, else the text and category columns, else all. The others come first in the result.
    """

    drop: Literal["first"] | None = None
    max_categories: Count | None = 100
    handle_unknown: Literal["ignore"] = "ignore"
    sparse_output: Literal[False] = False

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        given = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        names = dict(zip(self._columns, given, strict=True))
        encoded = [
            f"{names[name]}_{level}"
            for name, levels in zip(self._layout.levels, self.categories_, strict=True)
            for level in as_text(pd.Index(levels))[bool(self.drop) :]
        ]
        return np.array([names[name] for name in self._others] + encoded, object)

    @property
    def _others(self) -> list[Hashable]:
        return [name for name in self._columns if name not in self._layout.levels]

    async def _fit(self, inputs: Inputs) -> None:
        chosen = await self._chosen(inputs, "categorical")
        chosen = inputs.columns if not chosen and self.columns is None else chosen
        await inputs.use_features(chosen, [name for name in inputs.columns if name not in chosen])
        self._layout = inputs.layout
        self._kept = await commonest_levels(await inputs.table(classified=False), self.max_categories)
        self.categories_ = [
            np.array([np.nan if code == MISSING else levels[code - 1] for code in kept], object)
            for levels, kept in zip(self._layout.levels.values(), self._kept, strict=True)
        ]

    def _transform(self, X: Any) -> Any:
        records = pd.DataFrame(self._matched(X), copy=False)
        block = encode_block(records, self._layout)
        design = Design(0, tuple(map(len, self._kept)), bool(self.drop))
        flags = design.matrix(replace(block, codes=slots(block.codes, self._kept)))
        encoded = pd.concat([records[self._others], pd.DataFrame(flags, records.index, copy=False)], axis=1)
        if column_names(X):
            return encoded.set_axis(self.get_feature_names_out(), axis=1)
        return encoded.infer_objects().to_numpy()


def _keeping_gaps(found: Scaling, centred: bool = True, scaled: bool = True) -> Scaling:
    return Scaling(found.fill + np.nan, found.centre * centred, np.where(scaled, found.spread, 1.0))
