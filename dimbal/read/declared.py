"""The columns that a job names. Kept out of `roles.py`, so that reading a job file does not import pandas."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


def time_columns(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """The stored columns that `data.time` names."""
    return (given,) if given and isinstance(given, str) else tuple(given or ())


def time_name(columns: Sequence[str]) -> str:
    """The name of the column that is made of these."""
    return "_".join(columns)


class Declared(BaseModel):
    """The roles that a job gives its columns, and what becomes of rows that repeat others."""

    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True)

    target: str
    features: list[str] | None = None
    drop: list[str] = []
    categorical: list[str] = []
    id: list[str] = []
    given_time: str | list[str] | None = Field(default=None, alias="time")
    group: str | None = None
    amount: str | None = None
    weight: str | None = None
    duplicates: Literal["drop", "keep"] | None = Field(default=None, exclude_if=lambda value: value is None)

    @property
    def time_columns(self) -> tuple[str, ...]:
        return time_columns(self.given_time)

    @property
    def time(self) -> str | None:
        """A source has this column, even if the files have only its parts."""
        return time_name(self.time_columns) or None

    def mentions(self) -> Iterator[tuple[str, str]]:
        """Each (key, column) that the job names."""
        for key in ("target", "features", "drop", "categorical", "id", "time", "group", "amount", "weight"):
            value = getattr(self, key) or []
            if key == "time" and self.time_columns[1:]:
                value = [*self.time_columns, value]
            yield from ((key, name) for name in ([value] if isinstance(value, str) else value))

    @field_validator("given_time")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        if len({*value}) < len(value):
            raise ValueError("it names a column twice")
        return value if value[1:] else next(iter(value), None)
