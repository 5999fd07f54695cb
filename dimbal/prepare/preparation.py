"""Turns a block of raw features into one that a model can read."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dimbal.engine import compute
from dimbal.errors import DataError
from dimbal.kernels.columns import rescaled
from dimbal.prepare.levels import commonest_levels, slots
from dimbal.prepare.numbers import Scaling, scaling_for
from dimbal.prepare.options import PrepareOptions
from dimbal.statistics.moments import moments
from dimbal.table.block import Block
from dimbal.table.design import Design
from dimbal.table.layout import LARGEST, Layout
from dimbal.table.levels import MISSING, as_text, levels_of
from dimbal.table.space import Space
from dimbal.table.table import Table

_LARGEST_SCALED = 1000 * LARGEST


@dataclass(frozen=True)
class Preparation:
    scaling: Scaling
    levels: tuple[np.ndarray, ...]
    drop_first: bool
    names: Sequence[Hashable]  # of the numeric columns
    zeroed: np.ndarray  # Scaled columns that were constant in training. They are 0 for any later value.

    @staticmethod
    async def fit(table: Table, layout: Layout, options: PrepareOptions) -> Preparation:
        chosen = layout.numeric if options.scale_columns is None else options.scale_columns
        scaled = np.array([name in chosen for name in layout.numeric], bool)
        stats = await compute(moments("prepare-numbers", table))
        scaling = await scaling_for(table, stats, options.scale, options.impute, scaled)
        varies_once_imputed = (options.impute == "zero") & (stats.count > 0) & (stats.count < table.n_rows)
        zeroed = stats.is_constant & ~varies_once_imputed & scaled & (options.scale != "none")
        levels = await commonest_levels(table, options.max_levels) if layout.levels else ()
        return Preparation(scaling, levels, options.drop_first, layout.numeric, zeroed)

    @property
    def design(self) -> Design:
        return Design(len(self.scaling.fill), tuple(map(len, self.levels)), self.drop_first)

    @property
    def space(self) -> Space:
        return Space(self.scaling.fill, ~self.zeroed / self.scaling.spread)

    def apply(self, block: Block) -> Block:
        scaling, (matrix, positions) = self.scaling, block.row_view()
        numbers = rescaled(matrix, scaling.fill, scaling.centre, scale := self.space.scale, positions)
        # Reading refuses values over LARGEST, so only a column with a tiny spread can exceed this limit.
        for column in np.flatnonzero(2 * LARGEST * scale > _LARGEST_SCALED).tolist():
            if (abs(numbers[:, column]) > _LARGEST_SCALED).any():
                raise DataError(
                    f"Column {self.names[column]!r} has a value too far from its usual ones to compute with. "
                    "Replace it with an ordinary number or a missing value."
                )
        return replace(self.apply_to_codes(block), numbers=numbers)

    def apply_to_codes(self, block: Block) -> Block:
        return replace(block, codes=slots(block.codes, self.levels))

    def to_json(self, layout: Layout) -> dict[str, Any]:
        """By column name, and with only the levels that were kept. A missing level is null."""
        statistics = zip(
            layout.numeric, *(values.tolist() for values in vars(self.scaling).values()), strict=True
        )
        return {
            "precision": np.dtype(layout.dtype).name,
            "numeric": [dict(zip(("name", *vars(self.scaling)), row, strict=True)) for row in statistics],
            "categorical": [
                {
                    "name": name,
                    "levels": [*as_text(known[kept[kept != MISSING] - 1]), *[None] * (MISSING in kept)],
                }
                for (name, known), kept in zip(layout.levels.items(), self.levels, strict=True)
            ],
            "drop_first": self.drop_first,
            "zeroed": np.flatnonzero(self.zeroed).tolist(),
        }

    @staticmethod
    def from_json(stored: dict[str, Any]) -> tuple[Preparation, Layout]:
        numeric, categorical = stored["numeric"], stored["categorical"]
        scaling = Scaling(
            *(np.array([column[key] for column in numeric], float) for key in ("fill", "centre", "spread"))
        )
        known = {column["name"]: levels_of(column["levels"]) for column in categorical}
        kept = tuple(
            np.array(
                [MISSING if level is None else i + 1 for i, level in enumerate(column["levels"])], np.int64
            )
            for column in categorical
        )
        layout = Layout([column["name"] for column in numeric], known, np.dtype(stored["precision"]).type)
        zeroed = np.isin(np.arange(len(numeric)), stored.get("zeroed", []))
        return Preparation(scaling, kept, stored["drop_first"], layout.numeric, zeroed), layout
