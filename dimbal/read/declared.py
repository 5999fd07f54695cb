"""The columns that a job names. Kept out of `roles.py`, so that reading a job file does not import pandas."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Declared(BaseModel):
    """The roles that a job gives its columns, and what becomes of rows that repeat others."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    target: str
    features: list[str] | None = None
    drop: list[str] = []
    categorical: list[str] = []
    id: list[str] = []
    time: str | None = None
    group: str | None = None
    amount: str | None = None
    weight: str | None = None
    duplicates: Literal["drop", "keep"] | None = Field(default=None, exclude_if=lambda value: value is None)

    def mentions(self) -> Iterator[tuple[str, str]]:
        """Each (key, column) that the job names."""
        for key in (key for key in Declared.model_fields if key != "duplicates"):
            value = getattr(self, key) or []
            yield from ((key, name) for name in ([value] if isinstance(value, str) else value))
