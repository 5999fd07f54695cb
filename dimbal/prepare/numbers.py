"""How to impute, centre and scale each numeric column."""

from dataclasses import dataclass

import numpy as np

from dimbal.engine import compute
from dimbal.prepare.options import Impute, Scale
from dimbal.statistics.moments import Moments, moments, within_rounding
from dimbal.statistics.ranked import quantiles
from dimbal.table.table import Table


@dataclass(frozen=True)
class Scaling:
    """A prepared value is `(value - centre) / spread`, with `fill` for a missing one."""

    fill: np.ndarray
    centre: np.ndarray
    spread: np.ndarray


async def fit_scaling(table: Table, scale: Scale, impute: Impute) -> Scaling:
    """Statistics skip missing values. A constant column is only centred, and an empty one becomes 0."""
    return await scaling_for(table, await compute(moments("prepare-numbers", table)), scale, impute)


async def scaling_for(
    table: Table, stats: Moments, scale: Scale, impute: Impute, scaled: np.ndarray | bool = True
) -> Scaling:
    """As `fit_scaling`, from the table's moments. Columns that are not `scaled` are only imputed."""
    zeros = np.zeros_like(stats.mean)
    lower = median = upper = zeros
    if scale == "robust" or impute == "median":
        lower, median, upper = await quantiles("prepare-quantiles", table, stats, [0.25, 0.5, 0.75])
    low, high = (np.where(stats.count > 0, end, 0.0) for end in (stats.low, stats.high))
    centre, spread = {
        "standard": (stats.mean, stats.std),
        "minmax": (low, high - low),
        "robust": (median, np.where(within_rounding(lower, upper), 0.0, upper - lower)),
        "none": (zeros, zeros),
    }[scale]
    # A column that varies only by rounding error is divided by its size, so that the error stays negligible.
    is_rounding = stats.is_constant & (high > low)
    spread = np.where(is_rounding, np.maximum(abs(centre), 1.0), np.where(spread > 0, spread, 1.0))
    fill = {"mean": stats.mean, "median": median, "zero": zeros}[impute]
    return Scaling(fill, np.where(scaled, centre, 0.0), np.where(scaled, spread, 1.0))
