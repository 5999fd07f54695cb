"""The job file's `[[history]]` tables. Apart from `recipe`, so that reading a job does not import pandas."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from dimbal.errors import did_you_mean

OF_VALUES = "sum", "mean", "max", "ratio", "zscore"
OF_LABELS = "labelled", "positive_rate", "since_positive", "since_negative", "positive_run"
STATISTICS = "count", *OF_VALUES, "distinct", "since_last", *OF_LABELS


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _without_repeats(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _known_statistic(name: str) -> str:
    if name not in STATISTICS:
        raise ValueError(f"there is no statistic {name!r}. {did_you_mean(name, STATISTICS)}")
    return name


_ONE_OR_MANY = BeforeValidator(_listed), AfterValidator(_without_repeats)
Length = str | int | float
Columns = Annotated[list[str], *_ONE_OR_MANY]
Statistics = Annotated[list[Annotated[str, AfterValidator(_known_statistic)]], *_ONE_OR_MANY]


class HistoryOptions(BaseModel):
    """What to compute for each value of one key. `Recipe.resolve` fills in what is left at None."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    by: Annotated[Columns, Field(min_length=1)]
    windows: Annotated[list[Length], *_ONE_OR_MANY, Field(min_length=1)] = ["1d", "7d", "30d"]
    of: Columns | None = None
    distinct: Columns = []
    stats: Statistics | None = None
