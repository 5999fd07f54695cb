"""Every sampler with every model, at every point of their grids."""

import copy
import hashlib
import itertools
import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Generic, TypeVar

from dimbal.errors import JobError, did_you_mean
from dimbal.models import MODELS
from dimbal.models.base import Model
from dimbal.parameters import Configurable
from dimbal.sampling import SAMPLERS
from dimbal.sampling.baselines import Chain, ClassWeight, NoResampling

T = TypeVar("T")
Entry = Mapping[str, Any]  # one `[[samplers]]` or `[[models]]` table

MAX_CANDIDATES = 500
_MODEL_COMPLEXITY = {"logistic": 0, "sgd": 0, "tree": 1}


@dataclass(frozen=True, eq=False)
class Choice(Generic[T]):
    """One entry at one point of its grid."""

    name: str
    kind: str
    built: T
    point: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Candidate:
    sampler: Choice[Chain]
    model: Choice[Model]

    @property
    def family(self) -> str:
        """The name without the grid point, which all candidates of one grid share."""
        return f"{self.sampler.name}+{self.model.name}"

    @property
    def balancing(self) -> str:
        """How it treats the classes: "none", "class_weight" or "resampling"."""
        if self.model.built.resamples:
            return "resampling"
        kinds = {type(step) for step in self.sampler.built.steps} - {NoResampling}
        return "none" if not kinds else "class_weight" if kinds == {ClassWeight} else "resampling"

    @property
    def complexity(self) -> tuple[int, ...]:
        """Breaks ties: less balancing is simpler, then fewer samplers, then a simpler model."""
        balancing = ("none", "class_weight", "resampling").index(self.balancing)
        return balancing, len(self.sampler.built.steps), _MODEL_COMPLEXITY.get(self.model.kind, 2)

    @property
    def is_searched(self) -> bool:
        return bool(self.sampler.point or self.model.point)

    @property
    def name(self) -> str:
        return self.family + _format_settings([*self.sampler.point.items(), *self.model.point.items()], "[]")

    @property
    def fingerprint(self) -> str:
        """The same for candidates that train alike, whatever their names, grids or places in a job."""
        settings = _settings([self.sampler.built, self.model.built])
        return hashlib.blake2b(ascii(settings).encode(), digest_size=12).hexdigest()


def _settings(value: Any) -> Any:
    """Every parameter as plain values, with defaults filled in and tables in the order of their keys."""
    if isinstance(value, Configurable):
        parameters = {one.name: getattr(value, one.name) for one in fields(value)}  # type: ignore[arg-type]
        return type(value).__name__, _settings(parameters)
    if isinstance(value, Mapping):
        return {key: _settings(value[key]) for key in sorted(value, key=repr)}
    return list(map(_settings, value)) if isinstance(value, list | tuple) else value


def candidates_of(samplers: Sequence[Entry], models: Sequence[Entry]) -> list[Candidate]:
    count = sum(map(_grid_size, samplers)) * sum(map(_grid_size, models))
    if count > MAX_CANDIDATES:
        raise JobError(f"The job has {count:,} candidates; the limit is {MAX_CANDIDATES}. Shrink the grids.")
    model_choices = [
        Choice(name, entry["kind"], _build(MODELS, "model", entry, point), point)
        for name, entry in zip(_names(models), models, strict=True)
        for point in _points(entry)
    ]
    return [Candidate(sampler, model) for sampler in sampler_choices(samplers) for model in model_choices]


def sampler_choices(entries: Sequence[Entry]) -> Iterator[Choice[Chain]]:
    for name, entry in zip(_names(entries), entries, strict=True):
        links = _links(entry)
        for points in itertools.product(*map(_points, links)):
            steps = [
                _build(SAMPLERS, "sampler", link, point) for link, point in zip(links, points, strict=True)
            ]
            point = {
                prefix + key: value
                for prefix, link_point in zip(_prefixes(links), points, strict=True)
                for key, value in link_point.items()
            }
            yield Choice(name, entry["kind"], Chain(steps=steps), point)


def _prefixes(links: Sequence[Entry]) -> list[str]:
    """The prefix of each step's grid keys: its kind, and its position if that kind comes twice."""
    kinds = [link["kind"] for link in links[1:]]
    return ["", *(f"{kind}{i if kinds.count(kind) > 1 else ''}." for i, kind in enumerate(kinds, 2))]


def _links(entry: Entry) -> list[Entry]:
    """The entry, and the samplers chained after it by `then`."""
    return [entry, *(link for later in entry.get("then", ()) for link in _links(later))]


def _grid_size(entry: Entry) -> int:
    return math.prod(len(values) for link in _links(entry) for values in _axes(link.get("grid", {})).values())


def _points(entry: Entry) -> list[dict[str, Any]]:
    axes = _axes(entry.get("grid", {}))
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _axes(grid: Mapping[str, Any], prefix: str = "") -> dict[str, list[Any]]:
    """The distinct values under each dotted key, such as `smote.k_neighbors`."""
    axes: dict[str, list[Any]] = {}
    for key, values in grid.items():
        if isinstance(values, Mapping):
            axes |= _axes(values, f"{prefix}{key}.")
        else:
            axes[prefix + key] = list({repr(value): value for value in values}.values())
    return axes


def _parameters(entry: Entry) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in ("kind", "name", "grid", "then")}


def _build(registry: Mapping[str, Any], what: str, entry: Entry, point: dict[str, Any]) -> Any:
    if entry["kind"] not in registry:
        raise JobError(f"There is no {what} {entry['kind']!r}. {did_you_mean(entry['kind'], registry)}")
    parameters = copy.deepcopy(_parameters(entry))
    for key, value in point.items():
        *tables, last = key.split(".")
        inner = parameters
        for table in tables:
            inner = inner.setdefault(table, {}) if isinstance(inner, dict) else inner
        if not isinstance(inner, dict) or last in inner:
            raise JobError(f"The {what} {entry['kind']} has {key} both fixed and under grid. Remove one.")
        inner[last] = value
    return registry[entry["kind"]].from_job(parameters)


def _names(entries: Sequence[Entry]) -> list[str]:
    """An entry's default name is its kind. Entries with the same name get their parameters added."""
    plain = [entry.get("name") or "-".join(link["kind"] for link in _links(entry)) for entry in entries]
    names = [
        name if plain.count(name) == 1 else name + _format_settings(_parameters(entry).items(), "()")
        for name, entry in zip(plain, entries, strict=True)
    ]
    for name, count in Counter(names).items():
        if count > 1:
            raise JobError(f"{name!r} is listed twice. Remove one, or give each its own `name`.")
    return names


def _format_settings(settings: Any, brackets: str) -> str:
    listed = ",".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'), default=str)}"
        for key, value in settings
    )
    return listed and f"{brackets[0]}{listed}{brackets[1]}"
