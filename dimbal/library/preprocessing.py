"""Scalers, an imputer and an encoder. Each changes the columns it suits and passes the others through."""

from __future__ import annotations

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
    """A transformer that can be undone."""

    def inverse_transform(self, X: Any) -> Any:
        """Undo the scaling.

        Parameters
        ----------
        X : array or frame
            Scaled rows, in memory or in Dask.

        Returns
        -------
        array or frame
            The rows in their original units.
        """
        return self._mapped(self._inverse, X)

    def _inverse(self, X: Any) -> Any:
        scaling = self._scaling
        result = self._rescaled(X, scaling.fill, -scaling.centre / scaling.spread, scaling.spread)
        return self._as_given(X, result)


class StandardScaler(_Scaler):
    """Scale numeric columns to a mean of 0 and a standard deviation of 1.

    Missing values are skipped in `fit` and stay missing. Other columns pass through unchanged.

    Parameters
    ----------
    with_mean : bool
        Whether to subtract the mean.
    with_std : bool
        Whether to divide by the standard deviation.

    Attributes
    ----------
    mean_ : ndarray
        Each scaled column's mean.
    scale_ : ndarray
        Each scaled column's standard deviation, or 1 if it is constant.

    Examples
    --------
    >>> import pandas as pd
    >>> from dimbal import StandardScaler
    >>> X = pd.DataFrame({"amount": [10.0, 30.0, None], "channel": ["web", "shop", "web"]})
    >>> StandardScaler().fit_transform(X)
       amount channel
    0    -1.0     web
    1     1.0    shop
    2     NaN     web
    """

    with_mean: bool = True
    with_std: bool = True

    async def _scaling_of(self, table: Table) -> Scaling:
        scaling = await fit_scaling(table, "standard", "zero")
        self.mean_, self.scale_ = scaling.centre, scaling.spread
        return _without_filling(scaling, self.with_mean, self.with_std)


class RobustScaler(_Scaler):
    """Scale numeric columns to a median of 0 and an interquartile range of 1, by exact quantiles.

    Missing values are skipped in `fit` and stay missing. Other columns pass through unchanged.

    Parameters
    ----------
    with_centering : bool
        Whether to subtract the median.
    with_scaling : bool
        Whether to divide by the interquartile range.

    Attributes
    ----------
    center_ : ndarray
        Each scaled column's median.
    scale_ : ndarray
        Each scaled column's interquartile range, or 1 if that is 0.

    Examples
    --------
    >>> import pandas as pd
    >>> from dimbal import RobustScaler
    >>> X = pd.DataFrame({"amount": [10.0, 30.0, None], "channel": ["web", "shop", "web"]})
    >>> RobustScaler().fit_transform(X)
       amount channel
    0    -1.0     web
    1     1.0    shop
    2     NaN     web
    """

    with_centering: bool = True
    with_scaling: bool = True

    async def _scaling_of(self, table: Table) -> Scaling:
        scaling = await fit_scaling(table, "robust", "zero")
        self.center_, self.scale_ = scaling.centre, scaling.spread
        return _without_filling(scaling, self.with_centering, self.with_scaling)


class MinMaxScaler(_Scaler):
    """Scale numeric columns so that the training rows span a given range.

    Missing values are skipped in `fit` and stay missing. Other columns pass through unchanged.

    Parameters
    ----------
    feature_range : tuple of two floats
        The values that a column's minimum and maximum become.

    Attributes
    ----------
    data_min_ : ndarray
        Each scaled column's minimum.
    scale_ : ndarray
        The factor by which each column is multiplied.
    min_ : ndarray
        What is added to each column after that.

    Examples
    --------
    >>> import pandas as pd
    >>> from dimbal import MinMaxScaler
    >>> X = pd.DataFrame({"amount": [10.0, 30.0, None], "channel": ["web", "shop", "web"]})
    >>> MinMaxScaler().fit_transform(X)
       amount channel
    0     0.0     web
    1     1.0    shop
    2     NaN     web
    """

    feature_range: tuple[float, float] = field(default=(0, 1), kw_only=False)

    async def _scaling_of(self, table: Table) -> Scaling:
        low, high = self.feature_range
        if low >= high:
            raise JobError(f"feature_range must rise, as (0, 1) does, but is {self.feature_range}.")
        scaling = await fit_scaling(table, "minmax", "zero")
        self.data_min_, self.scale_ = scaling.centre, (high - low) / scaling.spread
        self.min_ = low - self.data_min_ * self.scale_
        return _without_filling(Scaling(scaling.fill, scaling.centre - low / self.scale_, 1 / self.scale_))


class SimpleImputer(_Rescaler):
    """Fill the missing values in numeric columns.

    Other columns pass through unchanged.

    Parameters
    ----------
    strategy : {"mean", "median", "constant"}
        What to fill with. A column with no values has a mean and a median of 0.
    fill_value : float
        The value that ``"constant"`` fills with.

    Attributes
    ----------
    statistics_ : ndarray
        The value that fills each column.

    Examples
    --------
    >>> import pandas as pd
    >>> from dimbal import SimpleImputer
    >>> X = pd.DataFrame({"amount": [10.0, 30.0, None], "channel": ["web", "shop", "web"]})
    >>> SimpleImputer().fit_transform(X)
       amount channel
    0    10.0     web
    1    30.0    shop
    2    20.0     web
    """

    strategy: Literal["mean", "median", "constant"] = "mean"
    fill_value: float = 0.0

    async def _scaling_of(self, table: Table) -> Scaling:
        if self.strategy == "constant":
            zeros = np.zeros(len(self._layout.numeric))
            scaling = Scaling(zeros + self.fill_value, zeros, zeros + 1)
        else:
            scaling = await fit_scaling(table, "none", self.strategy)
        self.statistics_ = scaling.fill
        return scaling


class OneHotEncoder(Transformer):
    """Replace each categorical column with a column of 0 and 1 for each of its levels.

    Without ``columns`` it encodes the text and category columns or, if there are none, all columns.
    The other columns come first in the result. A missing value counts as a level.

    Parameters
    ----------
    drop : "first" or None
        Whether to leave out each column's first level.
    max_categories : int or None
        How many of a column's commonest levels are encoded. A rarer level is all zeros. None encodes all.
    handle_unknown : "ignore"
        The only choice: a level not seen in `fit` is all zeros.
    sparse_output : False
        The only choice: the result is dense.

    Attributes
    ----------
    categories_ : list of ndarray
        The levels of each encoded column.

    Examples
    --------
    >>> import pandas as pd
    >>> from dimbal import OneHotEncoder
    >>> X = pd.DataFrame({"channel": ["web", "shop"], "amount": [10, 30]})
    >>> OneHotEncoder().fit_transform(X)
       amount  channel_shop  channel_web
    0      10           0.0          1.0
    1      30           1.0          0.0
    """

    drop: Literal["first"] | None = None
    max_categories: Count | None = 100
    handle_unknown: Literal["ignore"] = "ignore"
    sparse_output: Literal[False] = False

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of the result.

        Parameters
        ----------
        input_features : list of str or None, default=None
            Names for the input columns, if `fit` was given none.

        Returns
        -------
        ndarray of str
            The columns that pass through, then ``column_level`` for each encoded level.
        """
        given = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        names = dict(zip(self._columns, given, strict=True))
        encoded = [
            f"{names[name]}_{level}"
            for name, levels in zip(self._layout.levels, self.categories_, strict=True)
            for level in as_text(pd.Index(levels))[bool(self.drop) :]
        ]
        return np.array([names[name] for name in self._unchanged] + encoded, object)

    async def _fit(self, inputs: Inputs) -> None:
        chosen = await self._chosen(inputs, "categorical")
        chosen = inputs.columns if not chosen and self.columns is None else chosen
        await inputs.use_features(chosen, [name for name in inputs.columns if name not in chosen])
        self._layout = inputs.layout
        table = await inputs.table(classified=False)
        self._encoded_codes = await commonest_levels(table, self.max_categories)
        self.categories_ = [
            np.array([np.nan if code == MISSING else levels[code - 1] for code in codes], object)
            for levels, codes in zip(self._layout.levels.values(), self._encoded_codes, strict=True)
        ]

    def _transform(self, X: Any) -> Any:
        records = pd.DataFrame(self._matched(X), copy=False)
        block = encode_block(records, self._layout)
        design = Design(0, tuple(map(len, self._encoded_codes)), bool(self.drop))
        flags = design.matrix(replace(block, codes=slots(block.codes, self._encoded_codes)))
        parts = [records[self._unchanged], pd.DataFrame(flags, records.index, copy=False)]
        encoded = pd.concat(parts, axis=1, ignore_index=True)
        if column_names(X):
            return encoded.set_axis(self.get_feature_names_out(), axis=1)
        return encoded.infer_objects().to_numpy()


def _without_filling(scaling: Scaling, centred: bool = True, scaled: bool = True) -> Scaling:
    return Scaling(scaling.fill + np.nan, scaling.centre * centred, np.where(scaled, scaling.spread, 1.0))
