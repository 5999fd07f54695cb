"""A job's `[prepare]` table."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Scale = Literal["standard", "minmax", "robust", "none"]
Impute = Literal["mean", "median", "zero"]


class PrepareOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    scale: Scale = "standard"
    scale_columns: list[str] | None = None
    impute: Impute = "mean"
    max_levels: int = Field(default=100, ge=1, le=100_000)
    drop_first: bool = False
