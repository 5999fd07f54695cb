"""The statistics as their definitions read, one row at a time, and random rows to try them on."""

import math
import statistics

import numpy as np
import pandas as pd

from dimbal.history.options import HistoryOptions
from dimbal.history.recipe import Recipe
from dimbal.table.clock import Clock

WINDOWS, DELAY = (3, 10, 40), 5


def recipe_of(*keys, windows=WINDOWS):
    tables = [HistoryOptions(by=by, windows=windows, of="amount", distinct="shop") for by in keys]
    labels = {"target": "fraud", "positive": 1, "label_delay": DELAY}
    return Recipe.resolve(tables, time="time", clock=Clock(calendar=False), **labels)


def random_rows(seed, n_rows, n_cards=5, span=200, is_sorted=False):
    """With ties, gaps in every column but the time, and one card that has a third of the rows."""
    rng = np.random.default_rng(seed)

    def with_gaps(values):
        return np.where(rng.random(n_rows) < 0.1, np.nan, values)

    times = rng.integers(-span // 4, span - span // 4, n_rows)
    return pd.DataFrame(
        {
            "time": np.sort(times) if is_sorted else times,
            "card": with_gaps(rng.integers(n_cards, size=n_rows) * (rng.random(n_rows) > 1 / 3)),
            "shop": with_gaps(rng.integers(6, size=n_rows)),
            "amount": with_gaps(np.where(rng.random(n_rows) < 0.4, 9.99, rng.lognormal(3, 2, n_rows))),
            "fraud": with_gaps(rng.random(n_rows) < 0.5),
        }
    )


def brute_force(frame, by):
    rows = sorted(frame.assign(place=range(len(frame))).itertuples(), key=lambda row: (row.time, row.place))
    results = {}
    for i, row in enumerate(rows):
        earlier = [one for one in rows[:i] if all(getattr(one, name) == getattr(row, name) for name in by)]
        results[row.place] = {f"{'_'.join(by)}_{name}": value for name, value in _of_row(row, earlier)}
    return pd.DataFrame.from_dict(results, orient="index").sort_index()


def _of_row(row, earlier):
    for w in WINDOWS:
        others = [one for one in earlier if one.time > row.time - w]
        amounts = [one.amount for one in others if not math.isnan(one.amount)]
        with_own = amounts + [row.amount] * (not math.isnan(row.amount))
        mean = statistics.mean(amounts) if amounts else math.nan
        deviation = statistics.stdev(amounts) if len(amounts) > 1 else 0
        yield f"count_{w}", len(others) + 1
        yield f"amount_sum_{w}", math.fsum(with_own)
        yield f"amount_mean_{w}", statistics.mean(with_own) if with_own else math.nan
        yield f"amount_max_{w}", max(amounts, default=math.nan)
        yield f"amount_ratio_{w}", row.amount / mean
        yield f"amount_zscore_{w}", (row.amount - mean) / deviation if deviation else math.nan
        yield f"shop_distinct_{w}", len({one.shop for one in [*others, row] if not math.isnan(one.shop)})
        known = [one for one in earlier if -w < one.time - (row.time - DELAY) <= 0 and one.fraud in (0, 1)]
        yield f"labelled_{w}", len(known)
        yield f"positive_rate_{w}", statistics.mean(one.fraud for one in known) if known else 0
    yield "since_last", row.time - others[-1].time if others else w
    for name, label in ("positive", 1), ("negative", 0):
        ages = [row.time - one.time for one in known if one.fraud == label]
        yield f"since_{name}", min(ages, default=DELAY + w)
    run = 0
    while known and known[-1].fraud == 1:
        run = row.time - known.pop().time
    yield "positive_run", run
