"""A job's `[prepare]` table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from dimbal.table.layout import Layout

Scale = Literal["standard", "minmax", "robust", "none"]
Impute = Literal["mean", "median", "zero"]


class PrepareOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    scale: Scale = "standard"
    scale_columns: list[str] | None = None
    impute: Impute = "mean"
    max_levels: int = Field(default=100, ge=1, le=100_000)
    target_encoding: bool = Field(default=True, exclude_if=lambda value: value)
    drop_first: bool = False

    def encoded_columns(self, layout: Layout) -> list[int]:
        """The positions, among the categorical columns, of those that get a target encoding."""
        sizes = enumerate(map(len, layout.levels.values()))
        return [column for column, size in sizes if self.target_encoding and size > self.max_levels]
