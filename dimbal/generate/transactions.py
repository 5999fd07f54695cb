"""Generates part of one day's transactions. A card's habits depend only on its number and the seed."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from dimbal.generate.calendar import DAYS, FIRST_DAY, day_starts, hours_of
from dimbal.generate.patterns import CATEGORIES, CHANNELS, FRAUDS, HONEST, Pattern
from dimbal.kernels.draws import derive_seed, uniform

_DAILY_PAYMENTS_PER_CARD = 1.5
_FRAUDS_PER_COMPROMISE = 5
_MOST_DAYS_COMPROMISED = 8
_PATTERNS = (*HONEST, *FRAUDS)


@dataclass(frozen=True)
class Population:
    rows: int
    seed: int
    fraud_rate: float

    @property
    def n_cards(self) -> int:
        return max(50, int(self.rows / DAYS / _DAILY_PAYMENTS_PER_CARD))

    def draw(self, name: str, numbers: np.ndarray) -> np.ndarray:
        """A number between 0 and 1 that is always the same for one card or one compromise."""
        return uniform(derive_seed(self.seed, "generate", name), numbers).clip(1e-9)

    def habit(self, name: str, cards: np.ndarray, typical: float, spread: float) -> np.ndarray:
        """A log-normal value that is always the same for one card."""
        return typical * np.exp(spread * ndtri(self.draw(name, cards)))


def transactions(population: Population, day: int, start: int, stop: int) -> pa.Table:
    """Rows `start` to `stop`, which all fall on one day."""
    rng = np.random.default_rng(derive_seed(population.seed, "generate", start))
    rows, n = np.arange(start, stop), stop - start
    first, last = day_starts(population.rows)[day : day + 2]
    hours = hours_of((rows - first + rng.random(n)) / (last - first))
    seconds = np.minimum(hours * 3600, 86_399).astype("timedelta64[s]")
    is_fraud = _choose_frauds(population, rng, start, hours)
    cards, patterns = _choose_cards(population, rng, day, is_fraud)

    def by_pattern(name: str) -> np.ndarray:
        return np.array([getattr(pattern, name) for pattern in _PATTERNS])[patterns]

    def around(typical: np.ndarray | float, spread: float) -> np.ndarray:
        return typical * np.exp(spread * rng.standard_normal(n))

    categories = _choose_merchants(rng, patterns)
    channels = _choice(np.array([pattern.channels for pattern in _PATTERNS]), patterns, rng.random(n))
    remote = channels == CHANNELS.index("online")
    prices = np.array([price for _, price in CATEGORIES.values()])[categories]
    usual_amount = population.habit("amount", cards, 38, 0.55)
    amount = np.maximum(0.5, around(usual_amount * prices * by_pattern("amount"), 0.6)).round(2)
    mean_amount = around(usual_amount * 1.25, 0.12).round(2)
    pace = _DAILY_PAYMENTS_PER_CARD / np.sqrt(0.25 + 2 * cards / population.n_cards)  # as cards are drawn
    last_hour = rng.poisson(pace / 30 + by_pattern("burst"))
    last_day = last_hour + rng.poisson(pace + by_pattern("burst"))
    recent = 1 - rng.random(n) ** (1 / np.maximum(1, np.where(last_hour, last_hour, last_day)))
    waited = np.select([last_hour > 0, last_day > 0], [60 * recent, 60 + 1380 * recent], 1440 + 2880 * recent)
    distance = around(population.habit("range", cards, 6, 0.6) * by_pattern("distance"), 0.9)
    device_trust = 1 / (1 + np.exp(-rng.normal(by_pattern("trust"), 1.0)))
    columns = {
        "transaction_id": rows,
        "time": (FIRST_DAY + day + seconds).astype("datetime64[us]"),
        "card_id": cards,
        "merchant_category": pa.array(list(CATEGORIES)).take(categories),
        "channel": pa.array(CHANNELS).take(channels),
        "amount": amount,
        "hour": hours.astype(np.int8).clip(max=23),
        "card_age_days": (population.habit("age", cards, 600, 0.8) + day).astype(np.int32),
        "mean_amount_30d": mean_amount,
        "amount_to_mean": (amount / mean_amount).round(3),
        "payments_1h": last_hour.astype(np.int16),
        "payments_24h": last_day.astype(np.int16),
        "minutes_since_last": waited.round(1),
        "declines_24h": rng.poisson(by_pattern("declines")).astype(np.int8),
        "km_from_home": distance.clip(max=19_000).round(1),
        "is_abroad": (distance > 400).astype(np.int8),
        "is_new_merchant": (rng.random(n) < by_pattern("new_merchant")).astype(np.int8),
        "device_trust": pa.array(device_trust.round(3), mask=~remote & (rng.random(n) < 0.3)),
        "is_fraud": is_fraud.astype(np.int8),
    }
    return pa.table(columns)


def _choose_frauds(
    population: Population, rng: np.random.Generator, start: int, hours: np.ndarray
) -> np.ndarray:
    """Frauds are likelier at night. The counts are rounded so that all parts together meet the rate."""
    count = round((start + len(hours)) * population.fraud_rate) - round(start * population.fraud_rate)
    weights = np.where(hours < 6, 3.0, 1.0)
    is_fraud = np.zeros(len(hours), bool)
    is_fraud[rng.choice(len(hours), min(count, len(hours)), replace=False, p=weights / weights.sum())] = True
    return is_fraud


def _choose_cards(
    population: Population, rng: np.random.Generator, day: int, is_fraud: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's card and pattern. A fraud belongs to a compromise that began in the last few days."""
    n, n_frauds = len(is_fraud), int(is_fraud.sum())
    daily = population.rows * population.fraud_rate / DAYS / _FRAUDS_PER_COMPROMISE
    began = day + _MOST_DAYS_COMPROMISED - rng.exponential(2, n_frauds) % _MOST_DAYS_COMPROMISED
    compromises = (began * daily).astype(np.int64)
    shares = rng.random(n)
    shares[is_fraud] = population.draw("victim", compromises)
    patterns = _choice(_shares(HONEST), 0, rng.random(n))
    patterns[is_fraud] = len(HONEST) + _choice(_shares(FRAUDS), 0, population.draw("pattern", compromises))
    # Some cards are used far more than others.
    return ((shares + shares**2) / 2 * population.n_cards).astype(np.int64), patterns


def _choose_merchants(rng: np.random.Generator, patterns: np.ndarray) -> np.ndarray:
    weights = [
        [share * (6 if name in pattern.favours else 1) for name, (share, _) in CATEGORIES.items()]
        for pattern in _PATTERNS
    ]
    return _choice(np.array(weights), patterns, rng.random(len(patterns)))


def _shares(patterns: tuple[Pattern, ...]) -> np.ndarray:
    return np.array([[pattern.share for pattern in patterns]])


def _choice(weights: np.ndarray, rows: np.ndarray | int, draws: np.ndarray) -> np.ndarray:
    """For each draw, a column of `weights`, chosen in proportion to the weights in its row."""
    ends = np.cumsum(weights, axis=1) / weights.sum(axis=1, keepdims=True)
    return (draws[:, None] >= ends[rows, :-1]).sum(axis=1)
