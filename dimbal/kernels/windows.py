"""Statistics of each key's sliding time windows, over rows that are sorted by time.

`keys` are dense codes. Row `i`'s window holds its key's rows from row `starts[i]` to itself. Its result goes
to `places[i]` of an output. A negative place marks a row that is only there for later rows' windows, and an
empty output is one that nobody wants.

A running sum would keep the rounding errors of rows that have left the window. Instead, time is cut into
periods at the multiples of the window's length, so that each window holds one cut. Values are added up from
that cut, forwards and backwards (van Herk, 1992; Gil and Werman, 1993). A result therefore depends on its
window's rows alone, to the last bit, and each row is added twice however long the window is.
"""

import numpy as np

from dimbal.kernels.jit import jit, jit_in_place, jit_inlined

Array = np.ndarray
_Summary = tuple[float, float, float, float]  # of values: their number, mean, squared deviations and maximum

_Index = np.uint32  # Numba tests each signed index for being negative.
_NOTHING = 0.0, 0.0, 0.0, -np.inf
_STRIDE = 64


@jit
def period_bounds(times: Array, length: float) -> Array:
    """The row at which each period starts, and the last one's end. Empty periods in a row count as one."""
    bounds, n, last = np.empty(2 * len(times) + 1, np.uint32), 0, -np.inf
    for i in range(len(times)):
        period = np.floor(times[i] / length)
        if period != last or not i:
            bounds[n] = bounds[n + 1] = i
            n, last = n + 1 + (period != last + 1), period
    bounds[n] = len(times)
    return bounds[: n + 1].copy()


@jit
def window_starts(
    times: Array, keys: Array, following: Array, firsts: Array, periods: Array, length: float
) -> Array:
    """For each row, its key's first row that is less than `length` older.

    `firsts` has each key's first row, and `following` each row's next one with the same key.
    """
    starts, oldest, passed = np.empty(len(times), np.uint32), firsts.copy(), _Index(0)
    for period in range(len(periods) - 1):
        # Whatever the rounding of fractional times, a window starts in the period before its row's.
        previous, cut, stop = periods[max(period - 1, 0)], periods[period], periods[period + 1]
        for stride in range(cut, stop, _STRIDE):
            # Dropping old rows in strides spares the loop below a branch that cannot be predicted.
            edge = times[stride] - length
            while passed < cut and (passed < previous or times[passed] <= edge):
                oldest[keys[passed]] = following[passed]
                passed = _Index(passed + 1)
            for i in range(_Index(stride), _Index(min(stride + _STRIDE, stop))):
                start = oldest[keys[i]]
                while times[start] <= times[i] - length and start < cut:
                    start = oldest[keys[i]] = following[start]
                starts[i] = start
    return starts


@jit
def counts_before(keys: Array, n_keys: int, is_counted: Array) -> Array:
    """For each row, how many of its key's earlier rows are counted."""
    before, totals = np.empty(len(keys), np.int32), np.zeros(n_keys, np.int32)
    for i in range(len(keys)):
        before[i] = totals[keys[i]]
        totals[keys[i]] += is_counted[i]
    return before


@jit_in_place
def count_rows(rows_before: Array, starts: Array, places: Array, counts: Array) -> None:
    for i in range(len(places)):
        _put(counts, places[i], rows_before[i] - rows_before[starts[i]] + 1)


@jit
def count_distinct(
    pairs: Array, keys: Array, following: Array, firsts: Array, starts: Array, places: Array, counts: Array
) -> None:
    """`pairs` has a dense code for each row's key and value, or -1 if the value is missing."""
    in_window, n_distinct = np.zeros(len(pairs), np.int32), np.zeros(len(firsts), np.int32)
    oldest = firsts.copy()
    for i in range(len(places)):
        key = keys[i]
        if pairs[i] >= 0:
            n_distinct[key] += in_window[pairs[i]] == 0
            in_window[pairs[i]] += 1
        while oldest[key] < starts[i]:
            pair, oldest[key] = pairs[oldest[key]], following[oldest[key]]
            if pair >= 0:
                in_window[pair] -= 1
                n_distinct[key] -= in_window[pair] == 0
        _put(counts, places[i], n_distinct[key])


@jit
def sum_values(
    values: Array,
    keys: Array,
    n_keys: int,
    starts: Array,
    periods: Array,
    places: Array,
    sums: Array,
    means: Array,
) -> None:
    # The number and sum of the values: of each key so far, and from so many rows before the cut up to it.
    running, backwards = np.zeros((n_keys, 2)), np.zeros((_most_rows(periods) + 1, 2))
    for period in range(len(periods) - 1):
        cut, stop = periods[period], periods[period + 1]
        for i in range(cut, stop):
            n, total = _add(running, keys[i], values[i])
            reach = _Index(cut - min(starts[i], cut))
            n, total = n + backwards[reach, 0], total + backwards[reach, 1]
            _put(sums, places[i], total)
            _put(means, places[i], total / n)
        for i in range(cut, stop):
            running[keys[i], 0] = running[keys[i], 1] = 0
        for back in range(1, np.int64(stop - cut) + 1):
            row = _Index(stop - back)
            backwards[back, 0], backwards[back, 1] = _add(running, keys[row], values[row])
        for i in range(cut, stop):
            running[keys[i], 0] = running[keys[i], 1] = 0


@jit
def compare_values(
    values: Array,
    keys: Array,
    n_keys: int,
    starts: Array,
    periods: Array,
    places: Array,
    maxima: Array,
    ratios: Array,
    zscores: Array,
) -> None:
    """Each row against the other rows of its window. It works as `sum_values` does."""
    running, backwards = np.empty((n_keys, 4)), np.empty((_most_rows(periods) + 1, 4))
    _store(backwards, 0, _NOTHING)
    for period in range(len(periods) - 1):
        cut, stop = periods[period], periods[period + 1]
        for i in range(cut, stop):
            _store(running, keys[i], _NOTHING)
        for i in range(cut, stop):
            forwards = _load(running, keys[i])
            _store(running, keys[i], _with_value(forwards, values[i]))
            n, mean, squares, largest = _merged(_load(backwards, _Index(cut - min(starts[i], cut))), forwards)
            _put(maxima, places[i], largest if n else np.nan)
            _put(ratios, places[i], values[i] / mean if mean else np.nan)
            _put(zscores, places[i], (values[i] - mean) / np.sqrt(squares / (n - 1)) if squares else np.nan)
        for i in range(cut, stop):
            _store(running, keys[i], _NOTHING)
        for back in range(1, np.int64(stop - cut) + 1):
            row = _Index(stop - back)
            summary = _with_value(_load(running, keys[row]), values[row])
            _store(running, keys[row], summary)
            _store(backwards, back, summary)


@jit_in_place
def count_labels(
    labelled_before: Array,
    positive_before: Array,
    starts: Array,
    stops: Array,
    places: Array,
    counts: Array,
    rates: Array,
) -> None:
    """The labels that row `i` knows are its key's from row `starts[i]` up to, but without, `stops[i]`."""
    for i in range(len(places)):
        n = labelled_before[stops[i]] - labelled_before[starts[i]]
        _put(counts, places[i], n)
        _put(rates, places[i], (positive_before[stops[i]] - positive_before[starts[i]]) / max(n, 1))


@jit
def last_before(keys: Array, n_keys: int, is_event: Array) -> Array:
    """For each row, the last of its key's earlier rows that is an event, or -1."""
    before, last = np.empty(len(keys), np.int32), np.full(n_keys, -1, np.int32)
    for i in range(len(keys)):
        before[i] = last[keys[i]]
        last[keys[i]] = i if is_event[i] else before[i]
    return before


@jit_in_place
def time_since(
    times: Array, events: Array, starts: Array, longest: float, places: Array, since: Array
) -> None:
    """From row `events[i]` to row `i`, or `longest` if that row is not in the window."""
    for i in range(len(places)):
        _put(since, places[i], times[i] - times[events[i]] if events[i] >= starts[i] else longest)


@jit
def time_of_run(
    times: Array,
    labels: Array,
    following: Array,
    negatives: Array,
    starts: Array,
    stops: Array,
    places: Array,
    runs: Array,
) -> None:
    """Since the first known positive that comes after row `negatives[i]`, or 0 if there is none."""
    positive_from = np.full(len(times) + 1, len(times), np.int32)
    for i in range(len(times) - 1, -1, -1):
        positive_from[i] = i if labels[i] > 0 else positive_from[following[i]]
    for i in range(len(places)):
        first = positive_from[max(starts[i], negatives[i])]
        _put(runs, places[i], times[i] - times[first] if first < stops[i] else 0.0)


@jit_inlined
def _put(output: Array, place: int, value: float) -> None:
    if len(output) and place >= 0:
        output[_Index(place)] = value


@jit_inlined
def _most_rows(periods: Array) -> np.int64:
    most = np.int64(0)
    for period in range(len(periods) - 1):
        most = max(most, np.int64(periods[period + 1] - periods[period]))
    return most


@jit_inlined
def _add(totals: Array, row: int, value: float) -> tuple[float, float]:
    n, total = totals[row, 0] + (value == value), totals[row, 1] + (value if value == value else 0.0)
    totals[row, 0], totals[row, 1] = n, total
    return n, total


@jit_inlined
def _load(summaries: Array, row: int | np.uint32) -> _Summary:
    return summaries[row, 0], summaries[row, 1], summaries[row, 2], summaries[row, 3]


@jit_inlined
def _store(summaries: Array, row: int, summary: _Summary) -> None:
    summaries[row, 0], summaries[row, 1], summaries[row, 2], summaries[row, 3] = summary


@jit_inlined
def _with_value(summary: _Summary, value: float) -> _Summary:
    if value != value:
        return summary
    n, mean, squares, largest = summary
    step = (value - mean) / (n + 1)
    return n + 1, mean + step, squares + step * step * n * (n + 1), max(largest, value)


@jit_inlined
def _merged(one: _Summary, other: _Summary) -> _Summary:
    """Chan, Golub and LeVeque's update, in which equal values deviate by exactly 0."""
    n, step = one[0] + other[0], other[1] - one[1]
    share = other[0] / max(n, 1.0)
    return n, one[1] + step * share, one[2] + other[2] + step * step * one[0] * share, max(one[3], other[3])
