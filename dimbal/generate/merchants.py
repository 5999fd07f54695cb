"""Where payments are made. Each merchant has one category, and a few are compromised for some weeks."""

import numpy as np

from dimbal.generate.calendar import DAYS
from dimbal.generate.patterns import CATEGORIES, COMPROMISED_MERCHANT
from dimbal.generate.population import Population

_CARDS_PER_MERCHANT = 2
_DAYS_COMPROMISED = 28
_DAILY_FRAUDS_PER_COMPROMISE = 1.5
_FEWEST_COMPROMISED = 2  # at a time
_SHARES = np.array([share for share, _ in CATEGORIES.values()])


def merchants_in(population: Population, categories: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """A merchant of each category. A category's first merchants take most of its payments."""
    starts = _category_starts(population)
    return starts[categories] + (draws**3 * np.diff(starts)[categories]).astype(np.int64)


def compromised_merchants(
    population: Population, day: int, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each draw, a merchant that is compromised on this day, and its category."""
    daily_frauds = population.rows * population.fraud_rate * COMPROMISED_MERCHANT.share / DAYS
    at_a_time = max(_FEWEST_COMPROMISED, daily_frauds / _DAILY_FRAUDS_PER_COMPROMISE)
    compromises = ((day / _DAYS_COMPROMISED + draws) * at_a_time).astype(np.int64)
    starts = _category_starts(population)
    merchants = (population.draw("merchant", compromises) * starts[-1]).astype(np.int64)
    return merchants, np.searchsorted(starts, merchants, side="right") - 1


def _category_starts(population: Population) -> np.ndarray:
    """The number of each category's first merchant, and then the number of merchants."""
    scale = max(1, population.n_cards // _CARDS_PER_MERCHANT // _SHARES.sum())
    return np.append(0, np.cumsum(_SHARES * scale))
