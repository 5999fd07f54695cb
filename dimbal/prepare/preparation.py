"""From a block in the user's units to one that a model can read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dimbal.kernels.columns import rescaled
from dimbal.prepare.levels import commonest_levels, slots
from dimbal.prepare.numbers import Scaling, fit_scaling
from dimbal.prepare.options import PrepareOptions
from dimbal.table.block import Block
from dimbal.table.design import Design
from dimbal.table.layout import Layout
from dimbal.table.levels import MISSING, as_text
from dimbal.table.space import Space
from dimbal.table.table import Table


@dataclass(frozen=True)
class Preparation:
    scaling: Scaling
    levels: tuple[np.ndarray, ...]
    drop_first: bool

    @staticmethod
    async def fit(table: Table, layout: Layout, options: PrepareOptions) -> Preparation:
        chosen = layout.numeric if options.scale_columns is None else options.scale_columns
        scaled = np.array([name in chosen for name in layout.numeric], bool)
        scaling = await fit_scaling(table, options.scale, options.impute, scaled)
        levels = await commonest_levels(table, options.max_levels) if layout.levels else ()
        return Preparation(scaling, levels, options.drop_first)

    @property
    def design(self) -> Design:
        return Design(len(self.scaling.fill), tuple(map(len, self.levels)), self.drop_first)

    @property
    def space(self) -> Space:
        return Space(self.scaling.fill, 1 / self.scaling.spread)

    def apply(self, block: Block) -> Block:
        scaling, (matrix, positions) = self.scaling, block.picked
        numbers = rescaled(matrix, scaling.fill, scaling.centre, 1 / scaling.spread, positions)
        return replace(self.apply_to_codes(block), numbers=numbers)

    def apply_to_codes(self, block: Block) -> Block:
        return block.changed(codes=slots(block.codes, self.levels))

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
        }

    @staticmethod
    def from_json(stored: dict[str, Any]) -> tuple[Preparation, Layout]:
        numeric, categorical = stored["numeric"], stored["categorical"]
        scaling = Scaling(
            *(np.array([column[key] for column in numeric], float) for key in ("fill", "centre", "spread"))
        )
        known = {
            column["name"]: pd.Index([level for level in column["levels"] if level is not None], dtype=object)
            for column in categorical
        }
        kept = tuple(
            np.array(
                [MISSING if level is None else i + 1 for i, level in enumerate(column["levels"])], np.int64
            )
            for column in categorical
        )
        layout = Layout([column["name"] for column in numeric], known, np.dtype(stored["precision"]).type)
        return Preparation(scaling, kept, stored["drop_first"]), layout
