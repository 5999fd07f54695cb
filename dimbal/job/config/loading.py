"""Reading a job from its file and the command line, with dates and paths filled in."""

import copy
import datetime as dt
import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dimbal.errors import JobError
from dimbal.job.config.keys import Job, as_entries
from dimbal.job.config.settings import Settings, exact_number, get_key, set_key, validated
from dimbal.storage import Location, redact

_DATE = re.compile(r"\{date(?:([+-]\d+)([dw]))?(?::([^{}]+))?\}")
_DATED_KEYS = ("name", "data.path", "data.filters", "data.version", "split.end", "output.path")
_PATH_KEYS = (
    *("data.path", "output.path", "cluster.scheduler_file"),
    *("cluster.tls.ca_file", "cluster.tls.cert", "cluster.tls.key"),
)


def load_job(
    source: str | os.PathLike[str] | Mapping[str, Any], settings: Settings, date: dt.date | None = None
) -> Job:
    """Paths in a job file are relative to the file; those in `settings`, to the working directory."""
    if isinstance(source, Mapping):
        keys, base, name = copy.deepcopy(dict(source)), Path.cwd(), None
    else:
        keys, base, name = _read(Path(source)), Path(source).absolute().parent, Path(source).stem
    if "date" in keys or "date" in settings:
        raise JobError("A job has no key 'date'. Pass --date, and use {date} in its values.")
    if isinstance(output := keys.setdefault("output", {}), dict):
        output.setdefault("path", Job.model_fields["output"].default.path)
    _make_paths_absolute(keys, base)
    _override(keys, settings)
    _make_paths_absolute(keys, Path.cwd())
    date = date or dt.datetime.now(dt.UTC).date()
    for key in _DATED_KEYS:
        if (value := get_key(keys, key)) is not None:
            set_key(keys, key, _fill_in_dates(value, date))
    return validated(Job, {"name": name or _name_from_path(get_key(keys, "data.path")), **keys, "date": date})


def _override(keys: dict[str, Any], settings: Settings) -> None:
    names_a_cluster = settings.keys() & {"cluster.scheduler", "cluster.scheduler_file"}
    if names_a_cluster and isinstance(keys.get("cluster"), dict):  # The command line's cluster wins.
        for key in ("scheduler", "scheduler_file", "class"):
            keys["cluster"].pop(key, None)
    for key, value in settings.items():
        if (section := key.partition(".")[0]) in ("samplers", "models") and section != key:
            keys[section] = as_entries(keys.get(section, Job.model_fields[section].default))
        set_key(keys, key, value)


def _read(path: Path) -> dict[str, Any]:
    try:
        keys = tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise JobError(f"Cannot read the job file {path}: {error.strerror}. For data, use --data.") from None
    except UnicodeDecodeError:
        raise JobError(f"{path} is not a job file in UTF-8 TOML. Save it as UTF-8, or use --data.") from None
    except tomllib.TOMLDecodeError as error:
        raise JobError(f"{path} is not a job file in TOML: {error}.{_remedy(str(error), text)}") from None
    if filters := get_key(tomllib.loads(text, parse_float=exact_number), "data.filters"):
        set_key(keys, "data.filters", filters)
    return keys


def _remedy(error: str, text: str) -> str:
    """For the slips that TOML's own message does not name. The line is not shown: it may hold a secret."""
    if not (place := re.search(r"line (\d+), column (\d+)", error)):
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    rest = line[int(place[2]) - 1 :]
    if line.startswith("```"):
        return " Remove the ``` lines."
    if not rest[:1].isascii():
        return f" There is a {unicodedata.name(rest[0], 'character').lower()} there: type it again in ASCII."
    if "\\" in line:
        return " Write a path with / in place of \\, or in single quotes."
    return " Put text in quotes, and write true and false in lower case." * error.startswith("Invalid value")


def _make_paths_absolute(keys: dict[str, Any], base: Path) -> None:
    def absolute(key: str, path: Any) -> Any:
        if isinstance(path, list | tuple):
            return [absolute(key, each) for each in path]
        if hasattr(path, "shape"):
            raise JobError(
                f"{key} must be a path, but is a {type(path).__name__}. A job reads files, so that it can "
                "resume: save the rows with to_parquet, and name that file."
            )
        if path == "":  # An unset shell variable must not stand for the working directory.
            raise JobError(f"{key} is empty. Name a path.")
        if not isinstance(path, str | os.PathLike) or re.search(r"://|^\w+::/", str(path)):
            return path
        return os.path.join(base, os.path.expanduser(path))

    for key in _PATH_KEYS:
        if (value := get_key(keys, key)) is not None:
            set_key(keys, key, absolute(key, value))


def _fill_in_dates(value: Any, date: dt.date) -> Any:
    def filled(match: re.Match[str]) -> str:
        days = int(match[1] or 0) * (7 if match[2] == "w" else 1)
        try:
            return (date + dt.timedelta(days)).strftime(match[3] or "%Y-%m-%d")
        except OverflowError:
            raise JobError(f"{match[0]} is outside the years 1 to 9999. Shorten the offset.") from None

    if isinstance(value, list | tuple):
        return [_fill_in_dates(item, date) for item in value]
    if isinstance(value, str) and (wrong := re.search(r"\{date[^}]*\}?", value := _DATE.sub(filled, value))):
        raise JobError(f"Cannot read {wrong[0]!r}. Write {{date}}, {{date-7d}} or {{date+1w:%Y/%m/%d}}.")
    return value


def _name_from_path(path: Any) -> str:
    path = path[0] if isinstance(path, list) and path else path
    path = redact(str(path)).replace("***@", "")
    words = re.findall(r"[\w-]+", Location(re.split(r"[*?\[]", path)[0] or ".").name.partition(".")[0])
    return "-".join(words) or "job"
