"""The Jinja environment of every page, and how users' text is written in it."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from dimbal.metrics.names import TITLES
from dimbal.report import numbers

_LONGEST_NAME = 300
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_GRID_POINT = re.compile(r"(?<=\S)\[\S*=\S*\]")
_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_ENDS_ISOLATION = re.compile("[\n\r\x1c-\x1e\x85\u2029\u2066-\u2069]")


def brief(text: str) -> str:
    """Names wrap, so only one that would fill the screen is cut. Similar names tend to differ at an end."""
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}\N{HORIZONTAL ELLIPSIS}{text[-half:]}"


def isolated(text: str) -> Markup:
    """A user's name or label, whose direction of writing cannot affect the words around it."""
    return Markup("<bdi>{}</bdi>").format(_spelt_out(_ENDS_ISOLATION, brief(text)))


def whole_dates(text: str) -> Markup:
    """A sentence in which no line breaks at a date's hyphen."""
    text = _without_direction_controls(text)
    return Markup(_DATE.sub(r"<time>\g<0></time>", str(escape(text))))


def candidate_names(text: str) -> Markup:
    """A name, or a sentence with some. They wrap at a plus or a comma, and a grid point is set smaller."""
    text = re.sub(r"(?<=\w\+)(?=[^\W\d])", "<wbr>", str(escape(_without_direction_controls(text))))
    return Markup(
        _GRID_POINT.sub(lambda point: f"<wbr><small>{point[0].replace(',', ',<wbr>')}</small>", text)
    )


def _without_direction_controls(value: Any) -> Any:
    """A label inside a finished sentence cannot be isolated, and must not reverse the rest of it."""
    return _spelt_out(_DIRECTION_CONTROLS, value) if type(value) is str else value


def _spelt_out(characters: re.Pattern[str], text: str) -> str:
    return characters.sub(lambda match: ascii(match[0])[1:-1], text)


pages = Environment(
    loader=PackageLoader("dimbal.report"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_without_direction_controls,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_FORMATS = (
    "score",
    "count",
    "amount",
    "percent",
    "figure",
    "interval",
    "compact",
    "duration",
    "minute",
    "threshold",
)
pages.filters |= {name: getattr(numbers, name) for name in _FORMATS}
pages.filters |= {one.__name__: one for one in (brief, candidate_names, isolated, whole_dates)}
pages.globals |= {"titles": TITLES}
