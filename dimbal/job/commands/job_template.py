"""The text of the job file that `dimbal init` prints."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from dimbal.job.commands.starter import Starter
from dimbal.models import MODELS
from dimbal.read.sentinels import as_setting
from dimbal.storage import redact

_NOT_TABLES = "name", "seed", "date", "cluster"
_PUBLIC_STORAGE_KEYS = ("endpoint_url", "anon", "profile", "requester_pays")
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_CONTROL = re.compile(r"[\x7f-\x9f]")
_COMMENTS = {
    "data.id": "carried to the predictions",
    "data.time": "when each row happened",
    "data.group": "the card or customer",
    "data.amount": "for costs and history",
    "split.test": "the last rows, on which each candidate is measured once",
    "split.train": "recent rows, which hold enough positives; remove it to train on all",
    "samplers.sampling_strategy": "positives for each negative; a full balance would double the work",
}


def job_file(starter: Starter) -> str:
    job = starter.job
    tables = job.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=set(_NOT_TABLES))
    output, given_output = tables.pop("output"), starter.given_value("output") or {}
    tables["output"] = {key: output[key] for key in given_output if key != "storage"}
    if "path" in given_output:
        tables["output"]["path"] = redact(output["path"])
    parts = [
        _heading(starter),
        _data(starter, tables.pop("data")),
        _history(starter, tables.pop("history", [])),
        _split(starter, tables.pop("split", {})),
        _candidates(tables.pop("samplers"), tables.pop("models")),
        _table("cv", tables.pop("cv") | {"select_by": job.cv.select_by}),
        *(_table(name, keys) for name, keys in tables.items()),
    ]
    return "\n".join(line for part in parts for line in part)


def _heading(starter: Starter) -> Iterator[str]:
    classes = starter.dataset.classes
    counts = classes.counts.sum(axis=0)
    yield f"# Run with: dimbal submit THIS_FILE\n# {counts.sum():,} labelled rows, by class:"
    for label, count in zip(classes.labels, counts, strict=True):
        yield f"#   {_toml(label)}: {count:,} ({count / counts.sum():.2%})"
    yield f"\nname = {_toml(starter.job.name)}\nseed = {starter.job.seed}"


def _data(starter: Starter, keys: dict[str, Any]) -> Iterator[str]:
    data, time = starter.job.data, starter.columns.time
    paths, csv, storage = starter.job.public()["data"]["path"], keys.pop("csv", {}), keys.pop("storage", {})
    keys = {key: keys[key] for key in sorted(keys, key=lambda key: key == "drop")}  # next to the leaks
    first = {"path": paths[0] if len(paths) == 1 else paths, "target": data.target, "positive": data.positive}
    yield from _table("data", first | {key: value for key, value in keys.items() if key not in first})
    yield from (f"# {_toml(name)} alone gives the label away: a suspected leak." for name in starter.leaks)
    if data.time and time and time.missing:
        yield f"# The filter on {_toml(time.name)} leaves out {time.missing:,} rows that have no time."
    yield from (f"# Column {sentinel}." for sentinel in starter.sentinels)
    if starter.sentinels and not data.missing:
        yield f'# missing = {_toml(as_setting(starter.sentinels))}  # suggested, if they mean "unknown"'
    yield from _features(starter)
    yield from _table("data.csv", csv)
    public = {key: storage[key] for key in _PUBLIC_STORAGE_KEYS if "@" not in str(storage.get(key, "@"))}
    yield from _table("data.storage", public)
    if secret := sorted(storage.keys() - public.keys()):
        yield f"# Not shown, since they may be secret: {_toml(secret)[1:-1]}. Set them as you did for init."


def _features(starter: Starter) -> Iterator[str]:
    data, roles = starter.job.data, starter.dataset.roles
    codes = [name for name in roles.numeric if re.search("(?i)(mcc|zip|code)$", name)]
    if codes and not data.categorical:
        yield f"# categorical = {_toml(codes)}  # suggested: numbers that name categories"
    yield ""
    keys = {key for table in starter.job.history for key in table.by}
    unused = {*data.drop, data.group, *keys, *data.time_columns} - {*data.categorical, *(data.features or ())}
    for title, names in (("Numeric", roles.numeric), ("Categorical", roles.categorical)):
        if used := [name for name in names if name not in unused]:
            yield from _comment(f"{title} features: {_toml(used)[1:-1]}", indent="  ")
    in_use = {data.time, *data.time_columns, data.group, *data.id, *keys}
    if left_out := {name: reason for name, reason in roles.left_out.items() if name not in in_use}:
        yield from (f"# Left out: {_toml(name)} ({reason})" for name, reason in left_out.items())
        yield "# To use one of those, list it in `categorical`, or list all the features in `features`."


def _history(starter: Starter, tables: list[dict[str, Any]]) -> Iterator[str]:
    job, time, keys = starter.job, starter.columns.time, starter.columns.keys
    if tables:
        yield "\n# Features from each key's earlier rows: counts, amounts and, given a gap, earlier labels."
        tables = [table | {"by": _one_or_list(table["by"])} for table in tables]
        yield from _entries("history", tables)
    elif keys and time and job.data.time and "history" not in starter.given:
        why = "The data is too short for the default windows" if time.day else "The time's unit is unknown"
        windows = '["1h", "1d"]' if time.clock.calendar else "[3600, 86400]  # in the time's own unit"
        yield f"\n# {why}. For features from each key's earlier rows, choose some:"
        yield f"# [[history]]\n# by = {_toml(_one_or_list(keys[0]))}\n# windows = {windows}"


def _split(starter: Starter, keys: dict[str, Any]) -> Iterator[str]:
    job, time = starter.job, starter.columns.time
    gap = keys.pop("gap", None)
    yield from _table("split", keys)
    if job.method == "time" and time:
        yield "# The gap must be how long your labels really take to arrive. A shorter one flatters scores."
        if gap is not None:
            is_known = job.data.label_delay or starter.given_value("split.gap") is not None
            yield f"gap = {_toml(gap)}" + ("" if is_known else "  # a guess: change it")
        else:
            example = '"1h"' if time.clock.calendar else "3600"
            why = "the data is too short for a week" if time.day else "in the time's own unit"
            yield f"# gap = {example}  # {why}"
    elif not job.data.time:
        reasons = {time.columns: "too few rows of a class would fall in some window"} if time else {}
        for names, reason in (reasons or starter.columns.other_times).items():
            named = _toml(_one_or_list(names))
            yield from _comment(f"Not split by {named}: {reason}. To split by it, set data.time.")
    if (group := starter.columns.group) and not job.data.group:
        yield from _comment(f"Not split by {_toml(group)}: too few rows of a class would fall in some fold.")


def _candidates(samplers: list[dict[str, Any]], models: list[dict[str, Any]]) -> Iterator[str]:
    yield "\n# Every sampler is tried with every model."
    yield from _entries("samplers", samplers)
    yield ""
    yield from _comment(f"The kinds are {', '.join(MODELS)}.")
    if not find_spec("xgboost"):
        yield '# `boosted` is often the best. In a clone of dimbal, `pip install ".[boost]"` brings it.'
    yield from _entries("models", models)


def _one_or_list(names: Sequence[str]) -> str | list[str]:
    return list(names) if names[1:] else names[0]


def _entries(name: str, entries: list[dict[str, Any]]) -> list[str]:
    return ["\n\n".join("\n".join([f"[[{name}]]", *_lines(name, entry)]) for entry in entries)]


def _table(name: str, keys: Mapping[str, Any]) -> list[str]:
    """An empty [gate] has a meaning: it promotes every run."""
    return [f"\n[{name}]", *_lines(name, keys)] if keys or name in ("split", "gate") else []


def _lines(table: str, keys: Mapping[str, Any]) -> Iterator[str]:
    for key, value in keys.items():
        comment = _COMMENTS.get(f"{table}.{key}")
        yield _pair(key, value) + (f"  # {comment}" if comment else "")


def _comment(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent=f"# {indent}")


def _pair(key: str, value: Any) -> str:
    return f"{key if _BARE_KEY.fullmatch(key) else _toml(key)} = {_toml(value)}"


def _toml(value: Any) -> str:
    """JSON writes plain values as TOML does. It escapes line breaks, which would end a comment early."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_pair(*item) for item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))
