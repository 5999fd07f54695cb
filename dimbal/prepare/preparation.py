"""Turns a block of raw features into one that a model can read."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dimbal.engine import compute
from dimbal.errors import DataError
from dimbal.kernels.columns import rescaled
from dimbal.prepare.cross_fitting import with_inputs
from dimbal.prepare.levels import commonest_levels, looked_up, slot_by_code
from dimbal.prepare.numbers import Scaling, scaling_for
from dimbal.prepare.options import PrepareOptions
from dimbal.prepare.target_encoding import EncodedLevels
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
    encoded: Mapping[int, EncodedLevels] = field(default_factory=dict)  # by position in `levels`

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
        n_encoded = sum(levels.values.shape[1] for levels in self.encoded.values())
        return Design(len(self.scaling.fill) + n_encoded, tuple(map(len, self.levels)), self.drop_first)

    def input_names(self, layout: Layout) -> list[str]:
        """A name for each column of `design.matrix`, such as `amount` or `channel=web`."""
        names, categories = [str(name) for name in layout.numeric], list(layout.levels.items())
        for column, levels in self.encoded.items():
            count = levels.values.shape[1]
            endings = [f" {label}" for label in range(count)] if count > 1 else [""]
            names += [f"{categories[column][0]} (encoded{ending})" for ending in endings]
        for (name, known), kept in zip(categories, self.levels, strict=True):
            levels_shown = _level_names(kept, known)[self.drop_first :]
            names += [f"{name}={'(missing)' if level is None else level}" for level in levels_shown]
        return names

    @property
    def features_of_inputs(self) -> list[int]:
        """For each column of `Design.matrix`, the feature that it comes from. Numeric features come first."""
        first = len(self.names)
        encoded = [first + column for column, levels in self.encoded.items() for _ in levels.values.T]
        one_hot = [first + column for column, kept in enumerate(self.levels) for _ in kept[self.drop_first :]]
        return [*range(first), *encoded, *one_hot]

    @property
    def known_codes(self) -> tuple[np.ndarray, ...]:
        """For each categorical column, the levels with a column each, and then the encoded ones."""
        return tuple(
            np.append(kept, self.encoded[column].codes) if column in self.encoded else kept
            for column, kept in enumerate(self.levels)
        )

    def renumbered(self, known_codes: Sequence[np.ndarray]) -> Preparation:
        """The same, for blocks in which its `known_codes` are these."""
        levels = tuple(codes[: len(kept)] for codes, kept in zip(known_codes, self.levels, strict=True))
        encoded = {
            column: replace(old, codes=known_codes[column][len(levels[column]) :])
            for column, old in self.encoded.items()
        }
        return replace(self, levels=levels, encoded=encoded)

    @cached_property
    def space(self) -> Space:
        return Space(self.scaling.fill, ~self.zeroed / self.scaling.spread)

    def apply(self, block: Block) -> Block:
        scaling, (matrix, positions) = self.scaling, block.row_view()
        numbers = rescaled(matrix, scaling.fill, scaling.centre, self.space.scale, positions)
        for column in self._narrow_columns:
            if (abs(numbers[:, column]) > _LARGEST_SCALED).any():
                raise DataError(
                    f"Column {self.names[column]!r} has a value too far from its usual ones to compute with. "
                    "Replace it with an ordinary number or a missing value."
                )
        inputs = [levels.values_of(block.codes[:, column]) for column, levels in self.encoded.items()]
        return with_inputs(replace(self.apply_to_codes(block), numbers=numbers), inputs)

    @cached_property
    def _narrow_columns(self) -> list[int]:
        """Reading refuses values over LARGEST, so only a column with a tiny spread can exceed the limit."""
        return np.flatnonzero(2 * LARGEST * self.space.scale > _LARGEST_SCALED).tolist()

    def apply_to_codes(self, block: Block) -> Block:
        return replace(block, codes=looked_up(block.codes, self._slots_by_code))

    @cached_property
    def _slots_by_code(self) -> list[np.ndarray]:
        return [*map(slot_by_code, self.levels)]

    def to_json(self, layout: Layout) -> dict[str, Any]:
        """By column name, and with only the levels that it knows. A missing level is null."""
        statistics = zip(
            layout.numeric, *(values.tolist() for values in vars(self.scaling).values()), strict=True
        )
        categorical: list[dict[str, Any]] = [
            {"name": name, "levels": _level_names(kept, known)}
            for (name, known), kept in zip(layout.levels.items(), self.levels, strict=True)
        ]
        for column, levels in self.encoded.items():
            names = _level_names(levels.codes, layout.levels[categorical[column]["name"]])
            categorical[column]["encoded"] = {"levels": names, "inputs": levels.values.T.tolist()}
        return {
            "precision": np.dtype(layout.dtype).name,
            "numeric": [dict(zip(("name", *vars(self.scaling)), row, strict=True)) for row in statistics],
            "categorical": categorical,
            "drop_first": self.drop_first,
            "zeroed": np.flatnonzero(self.zeroed).tolist(),
        }

    @staticmethod
    def from_json(stored: dict[str, Any]) -> tuple[Preparation, Layout]:
        numeric, categorical = stored["numeric"], stored["categorical"]
        scaling = Scaling(
            *(np.array([column[key] for column in numeric], float) for key in ("fill", "centre", "spread"))
        )
        known, kept, encoded = {}, [], {}
        for position, column in enumerate(categorical):
            names = [*column["levels"], *column.get("encoded", {}).get("levels", ())]
            known[column["name"]] = levels_of(names)
            present = np.array([name is not None for name in names], bool)
            first, rest = np.split(np.where(present, present.cumsum(), MISSING), [len(column["levels"])])
            kept.append(first)
            if "encoded" in column:
                encoded[position] = EncodedLevels(rest, np.array(column["encoded"]["inputs"], float).T)
        layout = Layout([column["name"] for column in numeric], known, np.dtype(stored["precision"]).type)
        zeroed = np.isin(np.arange(len(numeric)), stored.get("zeroed", []))
        return Preparation(
            scaling, tuple(kept), stored["drop_first"], layout.numeric, zeroed, encoded
        ), layout


def _level_names(codes: np.ndarray, known: pd.Index) -> list[str | None]:
    names = np.full(len(codes), None, object)
    names[codes != MISSING] = as_text(known[codes[codes != MISSING] - 1])
    return names.tolist()
