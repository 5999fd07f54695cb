"""95% intervals: from the errors that a bootstrap finds in a figure, or else from a binomial bound."""

from statistics import NormalDist

import numpy as np

from dimbal.metrics.bootstrap import Units
from dimbal.metrics.names import bounds_of
from dimbal.metrics.sweep import ROUNDING

Interval = list[float] | None

_TAIL = 0.025
_FEWEST_UNITS = 5  # for a bootstrap
_MOST_SKEW = 1.0  # that of a count of one
_SKEWED = ("roc_auc", "false_positive_rate")  # Means of rare mistakes, which plain percentiles cover badly.
_NO_BOUND = ("alerts_per_day", "log_loss", "precision_at_k", "group_precision_at_k")  # not shares of `Units`
_OF_ALL_ROWS = (*_NO_BOUND, "accuracy", "f1_weighted", "brier", "positive_rate", "mean_score")
_RESTS_ON = {"precision": "alerts", "recall": "positives", "false_positive_rate": "negatives"}
_RESTS_ON |= dict.fromkeys(_OF_ALL_ROWS, "rows")


def metric_interval(name: str, value: float | None, errors: np.ndarray, units: Units) -> Interval:
    errors, n_units = errors[np.isfinite(errors)], _behind(name, units)
    if value is None or not len(errors):
        return None
    if n_units < _FEWEST_UNITS or (np.abs(errors) <= ROUNDING * abs(value)).all():
        return None if name in _NO_BOUND else _binomial(value, n_units)
    skew = _skewness(errors) if name in _SKEWED else 0.0
    (low, high), (lowest, highest) = _percentiles(value, errors, units, skew), bounds_of(name)
    return [max(low, lowest), min(high, highest)]


def difference_interval(name: str, difference: float | None, errors: np.ndarray, units: Units) -> Interval:
    errors = errors[np.isfinite(errors)]
    if difference is None or not len(errors) or _behind(name, units) < _FEWEST_UNITS:
        return None
    return _percentiles(difference, errors, units)


def _behind(name: str, units: Units) -> float:
    """How many rows or cards the metric rests on."""
    return getattr(units, _RESTS_ON[name]) if name in _RESTS_ON else units.of_rarer_side


def _skewness(errors: np.ndarray) -> float:
    centred = errors - errors.mean()
    return float(np.mean((centred / (centred.std() or 1)) ** 3).clip(-_MOST_SKEW, _MOST_SKEW))


def _percentiles(value: float, errors: np.ndarray, units: Units, skew: float = 0.0) -> list[float]:
    """With few frauds, or few cards that have any, replicates vary less than new samples would. So this is
    Hesterberg's expanded interval, to the first order in 1 / n. `skew` shifts it as in Efron's BCa."""
    z, shift = -NormalDist().inv_cdf(_TAIL), skew / 6
    z *= 1 + (z**2 + 3) / 4 / max(units.of_rarer_side, _FEWEST_UNITS)
    levels = [NormalDist().cdf(shift + end / (1 - shift * end)) for end in (shift - z, shift + z)]
    below, above = np.quantile(errors, levels, method="weibull").tolist()
    return [value + min(below, 0.0), value + max(above, 0.0)]


def _binomial(share: float, trials: float) -> list[float]:
    """To each side, the share of cases that so many trials could have missed. It is exact at 0 and 1."""
    missed = 1 - _TAIL ** (1 / trials) if trials else 1.0
    return [max(share - missed, min(share, 0.0)), min(share + missed, max(share, 1.0))]
