"""Statistics of sliding time windows, over rows that are sorted by key and then by time.

Row `i`'s window runs from row `starts[i]` to itself. Its result goes to `places[i]` of an output. A negative
place marks a row that is only there for later rows' windows, and an empty output is one that nobody wants.

A running sum would keep the rounding errors of rows that have left the window. Instead, time is cut at the
multiples of the window's length, so that each window holds one cut. Values are added up from that cut,
forwards and backwards (van Herk, 1992; Gil and Werman, 1993). A result therefore depends on its window's rows
alone, to the last bit, and each row is added twice however long the window is.
"""

import numpy as np

from dimbal.kernels.jit import jit, jit_in_place, jit_inlined

Array = np.ndarray


@jit
def window_starts(times: Array, bounds: Array, length: float) -> Array:
    """For each row, its key's first row that is less than `length` older. Keys change at `bounds`."""
    starts = np.empty(len(times), np.int32)
    for key in range(len(bounds) - 1):
        start = bounds[key]
        for i in range(bounds[key], bounds[key + 1]):
            while start < i and times[start] <= times[i] - length:
                start += 1
            starts[i] = start
    return starts


@jit_in_place
def count_rows(starts: Array, places: Array, counts: Array) -> None:
    for i in range(len(places)):
        if places[i] >= 0:
            counts[places[i]] = i + 1 - starts[i]


@jit
def count_distinct(codes: Array, n_codes: int, starts: Array, places: Array, counts: Array) -> None:
    """A negative code is a missing value, which is not counted."""
    in_window, n_distinct, start = np.zeros(n_codes, np.int32), 0, 0
    for i in range(len(places)):
        if codes[i] >= 0:
            n_distinct += in_window[codes[i]] == 0
            in_window[codes[i]] += 1
        while start < starts[i]:
            if codes[start] >= 0:
                in_window[codes[start]] -= 1
                n_distinct -= in_window[codes[start]] == 0
            start += 1
        if places[i] >= 0:
            counts[places[i]] = n_distinct


@jit
def window_cuts(times: Array, starts: Array, length: float) -> Array:
    """For each row, its window's first row since the last multiple of `length`."""
    cuts, cut, last_period = np.empty(len(times), np.int32), 0, np.nan
    for i in range(len(times)):
        period = np.floor(times[i] / length)
        cut = max(cut if period == last_period else i, starts[i])
        cuts[i], last_period = cut, period
    return cuts


@jit
def sum_values(values: Array, starts: Array, cuts: Array, places: Array, sums: Array, means: Array) -> None:
    backwards = np.empty((len(values) + 1, 2))  # the number and sum of the last so many values before the cut
    backwards[0] = 0
    cut, n, total = -1, 0.0, 0.0
    for i in range(len(places)):
        if cuts[i] != cut:
            cut, n, total = cuts[i], 0.0, 0.0
            for back in range(1, cut - starts[i] + 1):
                n, total = _added(n, total, values[cut - back])
                backwards[back, 0], backwards[back, 1] = n, total
            n, total = 0.0, 0.0
            for row in range(cut, i):
                n, total = _added(n, total, values[row])
        n, total = _added(n, total, values[i])
        if places[i] >= 0:
            back = cut - starts[i]
            whole = backwards[back, 1] + total
            _put(sums, places[i], whole)
            _put(means, places[i], _divided(whole, backwards[back, 0] + n))


@jit
def compare_values(
    values: Array, starts: Array, cuts: Array, places: Array, maxima: Array, ratios: Array, zscores: Array
) -> None:
    """Each row against the other rows of its window."""
    backwards = np.empty((len(values) + 1, 4))
    nothing = 0.0, 0.0, 0.0, -np.inf
    backwards[0, 0], backwards[0, 1], backwards[0, 2], backwards[0, 3] = nothing
    cut, forwards = -1, nothing
    for i in range(len(places)):
        if cuts[i] != cut:
            cut, summary = cuts[i], nothing
            for back in range(1, cut - starts[i] + 1):
                summary = _with_value(summary, values[cut - back])
                backwards[back, 0], backwards[back, 1], backwards[back, 2], backwards[back, 3] = summary
            forwards = nothing
            for row in range(cut, i):
                forwards = _with_value(forwards, values[row])
        if places[i] >= 0:
            back = cut - starts[i]
            summary = backwards[back, 0], backwards[back, 1], backwards[back, 2], backwards[back, 3]
            n, mean, squares, largest = _merged(summary, forwards)
            deviation = np.sqrt(squares / (n - 1)) if n > 1 else 0.0
            _put(maxima, places[i], largest if n else np.nan)
            _put(ratios, places[i], _divided(values[i], mean))
            _put(zscores, places[i], _divided(values[i] - mean, deviation))
        forwards = _with_value(forwards, values[i])


@jit_in_place
def time_since_last(times: Array, starts: Array, length: float, places: Array, since: Array) -> None:
    for i in range(len(places)):
        if places[i] >= 0:
            since[places[i]] = times[i] - times[i - 1] if starts[i] < i else length


@jit
def running_counts(labels: Array) -> Array:
    """How many labelled rows, and how many positive ones, come before each row."""
    before, labelled, positive = np.empty((len(labels), 2), np.int32), 0, 0
    for i in range(len(labels)):
        before[i, 0], before[i, 1] = labelled, positive
        labelled += labels[i] >= 0
        positive += labels[i] > 0
    return before


@jit_in_place
def count_labels(
    before: Array, starts: Array, stops: Array, places: Array, counts: Array, rates: Array
) -> None:
    """The labels that row `i` knows are those from `starts[i]` up to, but without, `stops[i]`."""
    for i in range(len(places)):
        if places[i] >= 0:
            n = before[stops[i], 0] - before[starts[i], 0]
            _put(counts, places[i], n)
            _put(rates, places[i], (before[stops[i], 1] - before[starts[i], 1]) / max(n, 1))


@jit_in_place
def time_since_labels(
    times: Array,
    labels: Array,
    starts: Array,
    stops: Array,
    longest: float,
    places: Array,
    since_positive: Array,
    since_negative: Array,
    runs: Array,
) -> None:
    known, positive, negative, run = 0, -1, -1, 0
    for i in range(len(places)):
        while known < stops[i]:
            positive = known if labels[known] > 0 else positive
            negative = known if labels[known] == 0 else negative
            known += 1
        run = max(run, starts[i], negative + 1)
        while run < known and labels[run] < 0:
            run += 1
        if places[i] >= 0:
            _put(since_positive, places[i], times[i] - times[positive] if positive >= starts[i] else longest)
            _put(since_negative, places[i], times[i] - times[negative] if negative >= starts[i] else longest)
            _put(runs, places[i], times[i] - times[run] if run < known else 0.0)


@jit_inlined
def _put(output: Array, place: int, value: float) -> None:
    if len(output):
        output[place] = value


@jit_inlined
def _divided(top: float, bottom: float) -> float:
    return top / bottom if bottom else np.nan


@jit_inlined
def _added(n: float, total: float, value: float) -> tuple[float, float]:
    return (n + 1, total + value) if value == value else (n, total)


_Summary = tuple[float, float, float, float]  # the number, mean, sum of squared deviations and maximum


@jit_inlined
def _with_value(summary: _Summary, value: float) -> _Summary:
    return _merged(summary, (1.0, value, 0.0, value)) if value == value else summary


@jit_inlined
def _merged(one: _Summary, other: _Summary) -> _Summary:
    """Chan, Golub and LeVeque's update, in which equal values deviate by exactly 0."""
    n, step = one[0] + other[0], other[1] - one[1]
    share = other[0] / max(n, 1.0)
    return n, one[1] + step * share, one[2] + other[2] + step * step * one[0] * share, max(one[3], other[3])
