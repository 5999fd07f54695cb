"""The logistic loss and its derivatives, for a block of rows.

Coefficients have a row per output (one for two classes) and the intercept last. They apply to
`(matrix[rows] - centre) * scale` and then the one-hot columns, centred and scaled alike. That matrix is
computed in float64, and for two classes never stored. Only the loops that dominate a pass are compiled: a
first run waits for the compiler.
"""

import math

import numpy as np

from dimbal.kernels.columns import rescaled
from dimbal.kernels.jit import frozen, jit_reordered, jit_step
from dimbal.kernels.one_hot import OneHot
from dimbal.kernels.prefetch import fetch_ahead

_HESSIAN_CELLS, _STRIP_CELLS = 2**16, 2**15
_LARGEST_MARGIN = 48.0  # At this margin, the lesser probability is 1e-21.
_CERTAIN = 2**32  # A probability of 1, as an integer: `_draw` adds integers, so rounding skips no index.
# The C library's exp and log take one number at a time. These series vectorise, and are right to 13 digits.
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(27, 0, -2))


def derivatives(
    matrix: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    fill: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    coefficients: np.ndarray,
    hessian_share: float,
    one_hot: OneHot | None = None,
) -> tuple[float, np.ndarray, np.ndarray | float]:
    """The summed loss, its exact gradient, and its Hessian from at most a share of the rows, if any."""
    matrix, centre, weights, n = frozen(matrix), frozen(centre), frozen(weights, np.float64), matrix.shape[1]
    units, scale2 = np.append(scale, 1), frozen(scale**2)
    slopes, gradient = coefficients * units, np.zeros(coefficients.shape)
    errors, lengths = np.zeros((len(slopes), len(rows))), np.ones(len(rows))
    if one_hot:
        errors[:] = [one_hot.times(slope) - centre[n:] @ slope for slope in slopes[:, n:-1]]
        lengths += one_hot.times(scale2[n:] * (1 - 2 * centre[n:])) + scale2[n:] @ centre[n:] ** 2
    if len(slopes) == 1:
        source = matrix, frozen(rows).view(np.uint64), centre[:n], frozen(fill[:n] - centre[:n])
        chances, truth, leverage = np.empty_like(errors), (frozen(labels, np.int16), weights), lengths
        model = slopes[0], scale2
        loss = _binary_in_strips(source, model, truth, errors[0], chances[0], leverage, gradient[0])
    else:
        centred = _centred(matrix, rows, fill, centre)
        errors += slopes[:, :n] @ centred.T
        errors += slopes[:, -1:]
        loss, chances = _softmax(errors, labels, weights)
        gradient[:, :n], gradient[:, -1] = errors @ centred, errors.sum(axis=1)
        if hessian_share:
            curvature = weights * np.einsum("ki,ki->i", chances, 1 - chances)
            leverage = (lengths + centred**2 @ scale2[:n]) * curvature
    if one_hot:
        gradient[:, n:-1] = [*map(one_hot.totals, errors)] - gradient[:, -1:] * centre[n:]
    if not hessian_share:
        return loss, gradient * units, 0.0
    picked, pick_chances = _sample_for_hessian(leverage, hessian_share)
    hessian, step = np.zeros((coefficients.size,) * 2), _HESSIAN_CELLS // coefficients.size
    for start in range(0, len(picked), step):
        some = picked[start : start + step]
        centred = np.zeros((len(some), len(units)))
        centred[:, :n], centred[:, -1] = _centred(matrix, rows[some], fill, centre), 1
        if one_hot:
            one_hot.write(centred[:, n:-1], some)
            centred[:, n:-1] -= centre[n:]
        _add_curvature(
            hessian, centred, weights[some] / pick_chances[start : start + step], chances[:, some].T
        )
    all_units = np.tile(units, len(coefficients))
    return loss, gradient * units, hessian * all_units * all_units[:, None]


def _centred(matrix: np.ndarray, rows: np.ndarray, fill: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return rescaled(matrix, fill, centre, np.ones(matrix.shape[1]), rows, np.float64)


def _sample_for_hessian(leverage: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows drawn in proportion to what they add to the Hessian, and the chance that each one had."""
    total = leverage.sum()
    if share >= 1 or not 1e-200 < total < np.inf:
        return np.arange(len(leverage)), np.ones(len(leverage))
    wanted = share * len(leverage)
    places = np.empty(len(leverage), np.int64)
    picked = places[: _draw(leverage, wanted / total, places)]
    return picked, np.minimum(leverage[picked] * (wanted / total), 1.0)


def _add_curvature(hessian: np.ndarray, rows: np.ndarray, weights: np.ndarray, chances: np.ndarray) -> None:
    size = rows.shape[1]
    if chances.shape[1] > 1:
        crossed = ((np.sqrt(weights)[:, None] * chances)[:, :, None] * rows[:, None]).reshape(len(rows), -1)
        hessian -= crossed.T @ crossed
    for output, chance in enumerate(chances.T):
        part = slice(output * size, (output + 1) * size)
        spread = chance if chances.shape[1] > 1 else chance * (1 - chance)
        rooted = rows * np.sqrt(weights * spread)[:, None]
        hessian[part, part] += rooted.T @ rooted


def _softmax(margins: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The loss and the probabilities. Turns `margins` into derivatives."""
    true_class, chances = (labels, np.arange(len(labels))), np.empty_like(margins)
    margins -= margins.max(axis=0)
    _exp_of_minus_abs(margins.reshape(-1), chances.reshape(-1))
    total = chances.sum(axis=0)
    loss = float(weights @ (np.log(total) - margins[true_class]))
    chances *= 1 / total
    np.multiply(chances, weights, out=margins)
    margins[true_class] -= weights
    return loss, chances


@jit_reordered
def _binary_in_strips(
    source: tuple[np.ndarray, ...],
    model: tuple[np.ndarray, ...],
    truth: tuple[np.ndarray, ...],
    errors: np.ndarray,
    chances: np.ndarray,
    leverage: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Works on a few rows at a time, so that they are still in the cache when the gradient reads them."""
    (matrix, rows, centre, gap), (coefficients, scale2), (labels, weights) = source, model, truth
    loss, step = 0.0, max(32, _STRIP_CELLS // max(len(centre), 1))
    for start in range(0, len(rows), step):
        at = slice(start, start + step)
        _margins_and_lengths(matrix, rows[at], centre, gap, coefficients, scale2, errors[at], leverage[at])
        loss += _binary_loss(errors[at], labels[at], weights[at], chances[at], leverage[at])
        _add_gradient(matrix, rows[at], centre, gap, errors[at], gradient)
    return loss


@jit_step
def _margins_and_lengths(
    matrix: np.ndarray,
    rows: np.ndarray,
    centre: np.ndarray,
    gap: np.ndarray,
    coefficients: np.ndarray,
    scale2: np.ndarray,
    margins: np.ndarray,
    squared_lengths: np.ndarray,
) -> None:
    """Add to `margins` and `squared_lengths`, two rows at a time. An odd last row is paired with itself."""
    for a in range(0, len(rows), 2):
        b = min(a + 1, len(rows) - 1)
        fetch_ahead(matrix, rows, a)
        fetch_ahead(matrix, rows, b)
        row_a, row_b = rows[a], rows[b]
        margin_a, margin_b = margins[a] + coefficients[-1], margins[b] + coefficients[-1]
        length_a, length_b = squared_lengths[a], squared_lengths[b]
        for j in range(len(centre)):
            at_a, at_b, missing = matrix[row_a, j] - centre[j], matrix[row_b, j] - centre[j], gap[j]
            at_a, at_b = at_a if at_a == at_a else missing, at_b if at_b == at_b else missing
            margin_a += at_a * coefficients[j]
            margin_b += at_b * coefficients[j]
            length_a += at_a * at_a * scale2[j]
            length_b += at_b * at_b * scale2[j]
        margins[a], squared_lengths[a] = margin_a, length_a
        margins[b], squared_lengths[b] = margin_b, length_b


@jit_step
def _add_gradient(
    matrix: np.ndarray,
    rows: np.ndarray,
    centre: np.ndarray,
    gap: np.ndarray,
    errors: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Two rows at a time. An odd last row is paired with itself, with an error of zero."""
    for a in range(0, len(rows), 2):
        b = min(a + 1, len(rows) - 1)
        fetch_ahead(matrix, rows, a)
        fetch_ahead(matrix, rows, b)
        row_a, row_b, of_a, of_b = rows[a], rows[b], errors[a], errors[b] * (b > a)
        for j in range(len(centre)):
            at_a, at_b, missing = matrix[row_a, j] - centre[j], matrix[row_b, j] - centre[j], gap[j]
            at_a, at_b = at_a if at_a == at_a else missing, at_b if at_b == at_b else missing
            gradient[j] += of_a * at_a + of_b * at_b
        gradient[-1] += of_a + of_b


@jit_step
def _binary_loss(
    margins: np.ndarray, labels: np.ndarray, weights: np.ndarray, chances: np.ndarray, leverage: np.ndarray
) -> float:
    """As `_softmax`, for one output. `chances` gets the lesser probability: both have one curvature.

    It also scales `leverage` by that curvature.
    """
    _exp_of_minus_abs(margins, chances)
    loss = 0.0
    for i in range(len(labels)):
        sign, tail = 1.0 - 2.0 * labels[i], chances[i]
        wrong, lesser, ratio, series = sign * margins[i], tail / (1 + tail), tail / (2 + tail), 0.0
        for term in _ATANH_SERIES:
            series = series * (ratio * ratio) + term
        loss += weights[i] * ((wrong if wrong > 0 else 0.0) + series * ratio)  # log(1 + exp(wrong))
        margins[i] = sign * weights[i] * (1 - lesser if wrong > 0 else lesser)
        chances[i] = lesser
        leverage[i] *= weights[i] * lesser * (1 - lesser)
    return loss


@jit_reordered
def _exp_of_minus_abs(margins: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(margins)):
        distance = abs(margins[i])
        small, tail = (distance if distance < _LARGEST_MARGIN else _LARGEST_MARGIN) / -128, 0.0
        for term in _EXP_SERIES:
            tail = tail * small + term
        for _ in range(7):
            tail *= tail
        out[i] = tail


@jit_reordered
def _draw(leverage: np.ndarray, rate: float, places: np.ndarray) -> int:
    """Systematic sampling: write the drawn rows to `places`, each at most once, and return their count."""
    cumulative = _CERTAIN // 2
    for i in range(len(leverage)):
        places[cumulative // _CERTAIN] = i  # Overwritten by the next row, unless this one is drawn.
        chance = leverage[i] * rate
        cumulative += int(min(chance, 1.0) * _CERTAIN) if chance > 0 else 0
    return cumulative // _CERTAIN
