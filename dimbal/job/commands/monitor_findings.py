"""What `dimbal monitor` concludes from its figures, and whether they keep the user's bounds."""

from collections.abc import Sequence
from typing import Any

from dimbal.job.config.monitor_keys import Bounds
from dimbal.metrics.names import HIGHER_IS_BETTER, TITLES
from dimbal.report.numbers import figure, interval

Result = dict[str, Any]  # as in monitor.json

_MOST_NAMED = 5
_LOAD_FACTOR = 3
_PERIOD_MARGIN = 0.1  # of the test figure. Among many periods, one would else fall short by chance.


def judged(result: Result, bounds: Bounds | None) -> Result:
    """The result with its `verdict`, `findings` and `gate`. Every period gets every metric, or null."""
    absent = dict.fromkeys([*result["test"], *result["overall"], result["select_by"]])
    result = result | {
        "overall": absent | result["overall"],
        "periods": {start: absent | one for start, one in result["periods"].items()},
    }
    metric = result["select_by"]
    found = {
        "faults": ("The data is unlike the training rows", _first(result["faults"])),
        "drift": ("The data has drifted", _drift(result)),
        "load": ("The alert load has changed", _load(result)),
        "decay": (f"{TITLES[metric]} is worse than in the run's test", _decay(result, metric)),
    }
    findings = [
        {"key": key, "title": title, "details": lines} for key, (title, lines) in found.items() if lines
    ]
    verdict = f"{_on_data(result, findings)} {_on_metrics(result, metric, bool(found['decay'][1]))}"
    return {
        "verdict": " ".join(filter(None, [verdict, _on_against(result, metric)])),
        "findings": findings,
        "gate": bounds and _gate(result, bounds),
        **result,
    }


def _on_data(result: Result, findings: list[dict[str, Any]]) -> str:
    if of_data := [one["title"] for one in findings if one["key"] != "decay"]:
        return f"{of_data[0]}."
    return "Nothing has drifted." if result["drift"] else "Drift cannot be measured for this model."


def _on_metrics(result: Result, metric: str, has_decayed: bool) -> str:
    overall, tested = result["overall"], result["test"].get(metric)
    if not result["has_new_rows"]:
        return "No row is later than the model's training, so there are no metrics."
    if not overall["labelled_rows"]:
        why = "is old enough for its label to be known" if overall["too_young"] == overall["rows"] else None
        return f"No row {why or 'has a label that can be used'}, so there are no metrics yet."
    rows = f"{overall['labelled_rows']:,} labelled rows"
    if overall[metric] is None:
        return f"{TITLES[metric]} is undefined on the {rows}, of which {overall['positives']:,} are positive."
    test = "" if tested is None else f", against {figure(tested, metric)} in the run's test"
    rough = " There are too few positives to say much." * overall["small"]
    decayed = "The model has decayed. " * has_decayed
    return f"{decayed}{TITLES[metric]} is {_with_interval(overall, metric)} on {rows}{test}.{rough}"


def _on_against(result: Result, metric: str) -> str:
    paired = (result["overall"].get("difference") or {}).get(metric)
    if not paired or not (ends := paired["interval"]):
        return ""
    if ends[0] <= 0 <= ends[1]:
        return (
            f"Its difference from the other model, {figure(paired['difference'], metric)}, is within chance."
        )
    side = "better" if (ends[0] > 0) == HIGHER_IS_BETTER[metric] else "worse"
    return f"That is {side} than the other model, by {figure(abs(paired['difference']), metric)}."


def _drift(result: Result) -> list[str]:
    """The largest first, but history features last, since they follow the columns that they are made from."""
    periods, lines = result["periods"] if result["period"] else {}, []
    for name, overall in result["drift"].items():
        is_own = name not in result["history_features"]
        indices = {start: one["drift"][name] for start, one in periods.items() if name in one["drifted"]}
        if indices:
            peak = max(indices.values())
            lines.append(
                (is_own, peak, f"{name} has an index of up to {peak:.2f} {_when(result, [*indices])}.")
            )
        elif name in result["overall"]["drifted"]:
            lines.append((is_own, overall, f"{name} has an index of {overall:.2f} over all the rows."))
    return _first([line for *_, line in sorted(lines, reverse=True)])


def _load(result: Result) -> list[str]:
    """Periods with several times the test's alerts, or a fraction of them, allowing for chance in a count."""
    if not (result["period"] and (ends := result["test"]["intervals"].get("alerts_per_day"))):
        return []
    many, few = [], []
    for start, one in result["periods"].items():
        least, most = ends[0] * one["days"] / _LOAD_FACTOR, ends[1] * one["days"] * _LOAD_FACTOR
        if one["days"] >= 0.5 and one["alerts"] > most + 4 * most**0.5 + 4:
            many.append(start)
        elif one["days"] >= 0.5 and one["alerts"] < least - 4 * least**0.5:
            few.append(start)
    tested = f"the test's {figure(result['test']['alerts_per_day'], 'alerts_per_day')} alerts a day"
    sides = {f"over {_LOAD_FACTOR} times": many, f"under 1/{_LOAD_FACTOR} of": few}
    return [f"It is {side} {tested} {_when(result, starts)}." for side, starts in sides.items() if starts]


def _decay(result: Result, metric: str) -> list[str]:
    """Where the interval lies wholly on the worse side of the test's."""
    if (tested := result["test"].get(metric)) is None:
        return []
    is_floor, overall = HIGHER_IS_BETTER[metric], result["overall"]
    limit = (result["test"]["intervals"][metric] or [tested, tested])[not is_floor]
    lines = []
    if not overall["small"] and _is_surely_beyond(overall, metric, limit, is_floor):
        lines.append(f"It is {_with_interval(overall, metric)} over all the labelled rows.")
    limit += _PERIOD_MARGIN * abs(tested) * (-1 if is_floor else 1)
    return lines + [f"It is {where}." for where in _periods_beyond(result, metric, limit, is_floor)]


def _gate(result: Result, bounds: Bounds) -> dict[str, Any]:
    """Each bound gives the ways in which it is broken, or None if nothing could be checked."""
    limits, breaches = dict(bounds.model_extra or {}), {}
    for key, limit in limits.items():
        side, _, metric = key.partition("_")
        breaches[key] = _breaches(result, metric, limit, side == "min")
    if bounds.max_drop is not None:
        limits["max_drop"], breaches["max_drop"] = bounds.max_drop, _drop(result, bounds.max_drop)
    if bounds.max_drift is not None:
        found = [*result["faults"], *_drift(result)][:1]  # The findings list them all.
        limits["max_drift"], breaches["max_drift"] = (
            bounds.max_drift,
            found or ([] if result["drift"] else None),
        )
    checks = [
        {
            "key": key,
            "limit": limits[key],
            "passed": not lines,
            "message": " ".join(
                [f"gate.{key} = {limits[key]:g} is {'broken' if lines else 'kept'}.", *lines]
            ),
        }
        for key, lines in breaches.items()
        if lines is not None
    ]
    skipped = [
        f"gate.{key} is skipped: it has no figure to check." for key in limits if breaches[key] is None
    ]
    return {"passed": all(check["passed"] for check in checks), "checks": checks, "skipped": skipped}


def _drop(result: Result, most: float) -> list[str] | None:
    """From the other model on the same rows, or else from the run's test."""
    metric, overall = result["select_by"], result["overall"]
    before = (overall.get("against") or {} if result["against"] else result["test"]).get(metric)
    if before is None:
        return None
    is_floor = HIGHER_IS_BETTER[metric]
    compared = result | {"period": None} if result["against"] else result  # Its periods have other figures.
    lines = _breaches(compared, metric, before - most if is_floor else before + most, is_floor)
    whose = "The other model has" if result["against"] else "The run's test had"
    return lines and [*lines, f"{whose} {figure(before, metric)}."]


def _breaches(result: Result, metric: str, limit: float, is_floor: bool) -> list[str] | None:
    overall = result["overall"]
    if (value := overall.get(metric)) is None:
        return None
    places = _periods_beyond(result, metric, limit, is_floor)
    is_beyond = value < limit if is_floor else value > limit
    if is_beyond and (not overall["small"] or _is_surely_beyond(overall, metric, limit, is_floor)):
        places.insert(0, f"{_with_interval(overall, metric)} over all the rows")
    return [f"{TITLES[metric]} is {' and '.join(places)}."] if places else []


def _periods_beyond(result: Result, metric: str, limit: float, is_floor: bool) -> list[str]:
    """A phrase, if any period that is large enough to judge is surely beyond the limit."""
    values = {
        start: one[metric]
        for start, one in (result["periods"] if result["period"] else {}).items()
        if (one["days"] >= 0.5 if metric == "alerts_per_day" else not one["small"])
        and _is_surely_beyond(one, metric, limit, is_floor)
    }
    if not values:
        return []
    worst = figure((min if is_floor else max)(values.values()), metric)
    extreme = f"as {'low' if is_floor else 'high'} as " * (len(values) > 1)
    return [f"{extreme}{worst} {_when(result, [*values])}"]


def _is_surely_beyond(figures: Result, metric: str, limit: float, is_floor: bool) -> bool:
    """The alert load is a plain count, which has no interval."""
    ends = [figures[metric]] * 2 if metric == "alerts_per_day" else figures["intervals"].get(metric)
    if not ends or figures[metric] is None:
        return False
    return ends[1] < limit if is_floor else ends[0] > limit


def _when(result: Result, starts: Sequence[str]) -> str:
    on = "on" if result["period"] == "day" else "in the week from"
    if len(starts) == 1:
        return f"{on} {starts[0]}"
    return f"{on[:2]} {len(starts)} {result['period']}s from {starts[0]} to {starts[-1]}"


def _with_interval(figures: Result, metric: str) -> str:
    ends = interval(figures["intervals"].get(metric), metric)
    return figure(figures[metric], metric) + f" ({ends})" * bool(ends)


def _first(lines: Sequence[str]) -> list[str]:
    more = [f"There are {len(lines) - _MOST_NAMED:,} more."] if len(lines) > _MOST_NAMED + 1 else []
    return [*lines[:_MOST_NAMED], *(more or lines[_MOST_NAMED:])]
