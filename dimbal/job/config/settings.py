"""Gets and sets job keys by their dotted names, and turns validation errors into plain messages."""

import re
import tomllib
import typing
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from dimbal.errors import JobError, did_you_mean

M = TypeVar("M", bound=BaseModel)
Settings = Mapping[str, Any]  # by dotted key, as in {"data.path": "x.parquet"}

# The values of these keys are text, even if they look like a number or a date.
_TEXT_KEY = re.compile(r"name|data\.(path|target|time|group|amount|weight)|split\.column|output\.path")
_BARE_LIST = re.compile(r"\[([^][]+)\]")


def nested(settings: Settings) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for key, value in settings.items():
        set_key(keys, key, value)
    return keys


def parse_setting(text: str) -> tuple[str, Any]:
    """`key=value`, where the value is TOML or, failing that, plain text."""
    key, equals, written = (part.strip() or part for part in text.partition("="))
    if not equals or not all(key.split(".")):
        raise JobError("--set takes KEY=VALUE, as in --set cv.folds=3.")
    number = exact_number if key.startswith("data.filters") else float
    value = _parse_value(written, number)
    if _TEXT_KEY.fullmatch(key) and not (key == "data.time" and _BARE_LIST.fullmatch(written)):
        return key, value if isinstance(value, str | list) else written
    if value == written and (bare := _BARE_LIST.fullmatch(written)):  # The shell removed the quotes.
        return key, [_parse_value(item.strip(), number) for item in bare[1].split(",")]
    return key, value


def exact_number(written: str) -> float | str:
    """A filter's number stays text if a float would lose some of its digits."""
    number = float(written)
    return number if Decimal(repr(number)) == Decimal(written) else written


def _parse_value(written: str, number: Callable[[str], Any]) -> Any:
    try:
        (value,) = tomllib.loads(f"value = {written}", parse_float=number).values()
    except ValueError:
        return written
    return value


def validated(model: type[M], keys: Mapping[str, Any]) -> M:
    try:
        return model.model_validate(keys)
    except ValidationError as error:
        # A mistyped key is reported as both unknown and missing. The first is the more helpful.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise JobError(_error_message(model, problems)) from None


def _error_message(top: Any, problems: list[Any]) -> str:
    """The message never shows a value, which may be a credential."""
    model, first = top, problems[0]
    path: list[str] = []
    for part in first["loc"]:
        fields = _fields(model)
        if first["type"] == "extra_forbidden" and isinstance(part, str) and part not in fields:
            same_name = [repr(key) for key in _dotted_keys(top) if key.split(".")[-1] == part]
            hint = f"Did you mean {' or '.join(same_name)}?" if same_name else did_you_mean(part, fields)
            return f"There is no key {'.'.join([*path, part])!r}. {hint}"
        model = fields.get(part, model)
        if part in fields or isinstance(part, int) or _fields(model):
            path.append(str(part))
    key = ".".join(path)
    if first["type"] == "missing":
        return f"The job needs {key}{'.path and data.target' * (key == 'data')}."
    if first["type"] == "model_type":
        return f"{key} must be a table: write [{key}] on a line, and under it {', '.join(_fields(model))}."
    alike = [problem for problem in problems if problem["loc"][: len(path)] == first["loc"][: len(path)]]
    reasons = dict.fromkeys(problem["msg"].removeprefix("Value error, ").rstrip(".") for problem in alike)
    message = f"{key or 'In the job'}: {', or '.join(reasons).replace('Input should', 'it should')}"
    return message if message.endswith("?") else f"{message}."


def _fields(model: Any) -> dict[str, Any]:
    """The keys of a table with their types, or nothing for a plain value."""
    return {
        field.alias or name: next(filter(_fields, typing.get_args(field.annotation)), field.annotation)
        for name, field in getattr(model, "model_fields", {}).items()
    }


def _dotted_keys(model: Any) -> Iterator[str]:
    for name, kind in _fields(model).items():
        yield name
        yield from (f"{name}.{below}" for below in _dotted_keys(kind))


def get_key(keys: Any, dotted: str) -> Any:
    for part in dotted.split("."):
        keys = keys.get(part) if isinstance(keys, dict) else None
    return keys


def set_key(keys: Any, dotted: str, value: Any) -> None:
    *parents, last = dotted.split(".")
    try:
        for part in parents:
            keys = keys[int(part)] if isinstance(keys, list) else keys.setdefault(part, {})
        keys[int(last) if isinstance(keys, list) else last] = value
    except (ValueError, IndexError, TypeError, AttributeError):
        raise JobError(
            f"Cannot set {dotted}: the job has no such table. History tables, samplers and models go by "
            "position, from 0, as in samplers.1.k_neighbors."
        ) from None
