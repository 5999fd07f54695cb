"""The Jinja environment of every page, and how numbers are written in it."""

from collections.abc import Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined

from dimbal.metrics.names import TITLES

_UNDEFINED = "\N{EN DASH}"
_LONGEST_NAME = 90


def score(value: float | None) -> str:
    return _UNDEFINED if value is None else f"{value:.3f}"


def count(value: float | None) -> str:
    """Weights and daily averages make counts fractional."""
    if value is None:
        return _UNDEFINED
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def percent(share: float | None) -> str:
    if share is None:
        return _UNDEFINED
    return f"{share:.1%}" if share >= 0.01 or share == 0 else f"{100 * share:.2g}%"


def compact(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


def brief(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}\N{HORIZONTAL ELLIPSIS}"


def notable_classes(counts: Mapping[str, float], most: int = 6) -> list[str]:
    """The commonest class and the rarest ones, in the order of `counts`."""
    rising = sorted(counts, key=counts.__getitem__)
    chosen = {*rising[: most - 1], rising[-1]}
    return [label for label in counts if label in chosen]


pages = Environment(
    loader=PackageLoader("dimbal.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
pages.filters |= {one.__name__: one for one in (score, count, percent, compact, duration, brief)}
pages.globals |= {"titles": TITLES, "notable_classes": notable_classes}
