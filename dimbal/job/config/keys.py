"""The keys of a job file."""

import copy
import datetime as dt
import math
import operator
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    PrivateAttr,
    StrictInt,
    field_validator,
    model_validator,
)

from dimbal.cluster.options import ClusterOptions
from dimbal.errors import did_you_mean
from dimbal.history.options import HistoryOptions, Length
from dimbal.metrics.names import HIGHER_IS_BETTER
from dimbal.metrics.rule import ThresholdRule
from dimbal.prepare.options import PrepareOptions
from dimbal.read.declared import Declared
from dimbal.read.filters import parse_filters
from dimbal.read.listing import Listing, list_files, list_snapshot
from dimbal.read.options import CsvOptions
from dimbal.read.snapshots.opening import snapshot_at
from dimbal.read.uses import MissingValues, Uses
from dimbal.storage import Location

Method = Literal["stratified", "random", "ordered", "group", "time", "column"]
DEFAULT_TEST_SHARE = 0.3


def _check_metric(name: str) -> str:
    if name not in HIGHER_IS_BETTER:
        raise ValueError(f"there is no metric {name!r}. {did_you_mean(name, HIGHER_IS_BETTER)}")
    return name


def _check_entry(entry: Any) -> Any:
    """A `[[samplers]]` or `[[models]]` table. Its parameters are checked by the class that it names."""
    if not isinstance(entry, dict) or not isinstance(entry.get("kind"), str):
        raise ValueError('each entry needs a kind, as in kind = "smote"')
    grid, then, name = entry.get("grid", {}), entry.get("then", []), entry.get("name", "plain")
    if not isinstance(grid, dict) or not all(map(_is_grid, grid.values())):
        raise ValueError("each key under grid needs a list of values, as in grid.C = [0.1, 1.0]")
    if not isinstance(name, str) or not name.replace("-", "_").isidentifier():
        raise ValueError("a name may hold only letters, digits, - and _")
    return entry | ({"then": [_check_entry(link) for link in as_entries(then)]} if then else {})


def _is_grid(values: Any) -> bool:
    """A list of values, or a table of such lists, as in `grid.smote.k_neighbors = [3, 5]`."""
    if isinstance(values, dict):
        return bool(values) and all(map(_is_grid, values.values()))
    return isinstance(values, list) and bool(values)


def as_entries(value: Any) -> list[Any]:
    """A copy as a list of tables. One entry may stand for the list, and "smote" for {kind = "smote"}."""
    return [{"kind": entry} if isinstance(entry, str) else copy.deepcopy(entry) for entry in _as_list(value)]


def _check_test_size(size: Any) -> Any:
    if not ((type(size) is int and size >= 1) or (isinstance(size, float) and 0 < size < 1)):
        raise ValueError("expected a share such as 0.3, or a number of rows such as 5000, without quotes")
    return size


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _check_missing(given: Any) -> Any:
    """A list of values, or a table of such lists by column."""
    is_table = isinstance(given, dict)
    lists = {key: list(_as_list(values)) for key, values in (given if is_table else {"": given}).items()}
    for value in (value for values in lists.values() for value in values):
        if type(value) not in (int, float, str) or (isinstance(value, float) and not math.isfinite(value)):
            raise ValueError('expected numbers or text, as in [-999, "unknown"] or { age = [-1] }')
    return lists if is_table else lists[""]


Metric = Annotated[str, AfterValidator(_check_metric)]
Entry = Annotated[dict[str, Any], BeforeValidator(_check_entry)]
Entries = Annotated[list[Entry], BeforeValidator(as_entries), Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Files(Section):
    path: Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]
    filters: list[Any] = []
    missing: Annotated[Any, AfterValidator(_check_missing)] = Field(default=[], exclude_if=operator.not_)
    csv: CsvOptions = CsvOptions()
    storage: dict[str, Any] = Field(default={}, repr=False)
    version: StrictInt | str | None = Field(default=None, exclude_if=lambda value: value is None)
    _snapshots: dict[Any, Any] = PrivateAttr(default_factory=dict)  # Copies of these keys share it.

    @property
    def locations(self) -> list[Location]:
        return [Location(path, self.storage) for path in self.path]

    def listing(self, filtered: bool = True) -> Listing:
        """Files are listed afresh. A table stays as it was first found, whatever is committed since."""
        locations, filters = self.locations, parse_filters(self.filters if filtered else ())
        key = (*(location.url for location in locations), self.version)
        if key not in self._snapshots:
            self._snapshots[key] = snapshot_at(locations, self.version)
        snapshot = self._snapshots[key]
        return list_snapshot(snapshot, filters) if snapshot else list_files(locations, filters)


class Data(Files, Declared):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # A column may be called 2027.

    positive: int | float | bool | str | None = None
    label_delay: Length | None = Field(default=None, exclude_if=lambda value: value is None)

    @field_validator("features", "drop", "categorical", "id", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if value is None else _as_list(value)


class SplitOptions(Section):
    method: Method | None = None
    test_size: Annotated[int | float, BeforeValidator(_check_test_size)] | None = None
    test: str | float | None = None
    gap: str | float | None = None
    train: str | float | None = None
    end: dt.datetime | dt.date | float | str | None = Field(default=None, union_mode="smart")
    exclude_known_groups: bool = False
    column: str | None = None
    test_values: Annotated[list[str | int | bool], BeforeValidator(_as_list)] = ["test", True, 1]


class CvOptions(Section):
    folds: int = Field(default=5, ge=0, le=100)
    select_by: Metric = "average_precision"

    @model_validator(mode="after")
    def _not_one_fold(self) -> Self:
        if self.folds == 1:
            raise ValueError("folds must be 2 or more, or 0 for one validation hold-out")
        return self


class EvaluateOptions(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    alerts_per_day: int | None = Field(default=None, ge=1)
    false_positive_rate: float | None = Field(default=None, gt=0, lt=1, exclude_if=operator.not_)
    by: Annotated[list[str], BeforeValidator(_as_list)] = Field(default=[], exclude_if=operator.not_)
    period: Literal["day", "week"] | None = Field(default=None, exclude_if=operator.not_)


class Gate(BaseModel):
    """`min_<metric>` and `max_<metric>` bound a test metric; `max_drop` bounds the fall in `metric`."""

    model_config = ConfigDict(frozen=True, extra="allow")
    __pydantic_extra__: dict[str, float]

    max_drop: float | None = Field(default=None, ge=0)
    metric: Metric | None = None

    @model_validator(mode="after")
    def _known_bounds(self) -> Self:
        known = [f"{side}_{metric}" for metric in HIGHER_IS_BETTER for side in ("min", "max")]
        for key in self.__pydantic_extra__.keys() - known:
            raise ValueError(
                f"there is no key {key!r}. {did_you_mean(key, [*known, *type(self).model_fields])}"
            )
        return self


class OutputOptions(Section):
    path: str = "runs/{name}/{fingerprint}"
    balanced: bool = False
    refit: Literal["all"] | None = Field(default=None, exclude_if=operator.not_)
    fits_limit: ByteSize = Field(default=ByteSize(200 * 10**6), ge=0)  # of the fits kept for `--reuse`
    storage: dict[str, Any] | None = Field(default=None, repr=False)  # default: data.storage


class OutputKeys(Section):
    """The keys that every command takes."""

    output: OutputOptions = OutputOptions()
    cluster: ClusterOptions = ClusterOptions()


class ExportKeys(OutputKeys):
    threshold: dict[str, Any] = {}  # checked once the run's own rule is known


class PredictKeys(ExportKeys):
    data: Files

    def earlier(self, paths: Sequence[str]) -> Files | None:
        """The files of `--history`. They are read as the data is, but without its filters."""
        if not paths:
            return None
        earlier = self.data.model_copy(update={"path": list(paths), "filters": []})
        is_same_table = earlier.locations == self.data.locations
        return earlier if is_same_table else earlier.model_copy(update={"version": None})


class Job(OutputKeys):
    name: str = Field(min_length=1)
    seed: int = Field(default=0, ge=0, lt=2**63)
    date: dt.date
    data: Data
    history: Annotated[list[HistoryOptions], BeforeValidator(_as_list)] = Field(
        default=[], exclude_if=operator.not_
    )
    split: SplitOptions = SplitOptions()
    prepare: PrepareOptions = PrepareOptions()
    samplers: Entries = [{"kind": "none"}, {"kind": "smote"}, {"kind": "nearmiss"}]
    models: Entries = [{"kind": "logistic"}]
    cv: CvOptions = CvOptions()
    evaluate: EvaluateOptions = EvaluateOptions()
    threshold: ThresholdRule = ThresholdRule()
    gate: Gate | None = None

    @property
    def method(self) -> Method:
        data, split = self.data, self.split
        return split.method or (
            "column" if split.column else "time" if data.time else "group" if data.group else "stratified"
        )

    @property
    def output_storage(self) -> dict[str, Any]:
        return self.data.storage if self.output.storage is None else self.output.storage

    @property
    def label_delay(self) -> Length | None:
        return self.split.gap if self.data.label_delay is None else self.data.label_delay

    @property
    def uses(self) -> Uses:
        data = self.data
        typed = [data.target, *data.time_columns, data.amount, data.weight, self.split.column]
        typed += [name for table in self.history for name in table.of or ()]
        features = {*(data.features or ())}
        keys = {name for table in self.history for name in (*table.by, *table.distinct)}
        codes = {*data.categorical, *({*data.id, data.group, *keys} - features)}
        spared = {
            data.target,
            *data.id,
            *data.time_columns,
            data.group,
            data.weight,
            self.split.column,
            *keys,
        }
        uses = Uses(
            typed=data.features,
            untyped=codes | ({*data.drop} - features),
            codes=codes,
            times=[data.time_columns] if data.time else [],
            missing=MissingValues.given(data.missing, [*features, *data.categorical, *typed], spared),
        )
        return uses.also_typing([name for name in typed if name and name not in data.categorical])

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        data, split, method = self.data, self.split, self.method
        time_keys = [
            key for key in ("test", "gap", "train", "end", "exclude_known_groups") if getattr(split, key)
        ]
        problems = {
            f'split.{"".join(time_keys[:1])} needs split.method = "time" and data.time': time_keys
            and method != "time",
            "the target cannot also be data.time, data.group, data.amount or data.weight": data.target
            in (*data.time_columns, data.group, data.amount, data.weight),
            "give split.test or split.test_size, not both": split.test and split.test_size,
            'split.method = "time" needs data.time': method == "time" and not data.time,
            "[[history]] needs data.time": self.history and not data.time,
            'split.method = "group" needs data.group': method == "group" and not data.group,
            'split.column and split.method = "column" go together': (method == "column")
            != bool(split.column),
            "split.column chooses the test rows, so remove split.test_size": split.column and split.test_size,
            "split.exclude_known_groups needs data.group": split.exclude_known_groups and not data.group,
            "gate.max_drop needs data.time": self.gate and self.gate.max_drop is not None and not data.time,
            "only samplers can be chained with `then`": any("then" in model for model in self.models),
        }
        for message, is_broken in problems.items():
            if is_broken:
                raise ValueError(message)
        return self

    def public(self) -> dict[str, Any]:
        """The resolved job as JSON, without anything that may hold a credential."""
        hidden: Any = {"cluster": True, "data": {"storage"}, "output": {"storage", "path", "fits_limit"}}
        resolved = self.model_dump(mode="json", exclude=hidden)
        resolved["data"]["path"] = [str(location) for location in self.data.locations]
        resolved["split"]["method"] = self.method
        for table, given in zip(resolved.get("history", ()), self.history, strict=True):
            if "windows" not in given.model_fields_set:  # Only the default windows adapt to short data.
                del table["windows"]
        return resolved
