"""The features that raise a row's score most, in plain words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal.metrics.calibration import Calibration
from dimbal.metrics.threshold import predict
from dimbal.serving.contributions import Contributions
from dimbal.serving.saved_model import SavedModel
from dimbal.serving.wording import Wording, history_wordings, of_level, of_number
from dimbal.table.block import Block
from dimbal.table.layout import as_numbers
from dimbal.table.levels import MISSING

_SMALLEST = 1e-6  # Less is rounding error.


@dataclass(frozen=True, eq=False)
class Reasons:
    count: int
    contributions: Contributions
    features: Sequence[str]
    wordings: Mapping[str, Wording]  # of the features whose values are numbers

    @staticmethod
    def of(model: SavedModel, count: int) -> Reasons:
        wordings: dict[str, Wording] = {
            str(name): partial(of_number, str(name)) for name in model.layout.numeric
        }
        wordings |= history_wordings(model.history.recipe) if model.history else {}
        return Reasons(count, Contributions.of(model), model.features, wordings)

    @property
    def names(self) -> list[str]:
        return [f"reason_{place + 1}" for place in range(self.count)]

    def columns(self, frame: pd.DataFrame, block: Block, labels: np.ndarray | int) -> dict[str, pa.Array]:
        """Why each row is of the class in `labels`. A row with fewer reasons than `count` gets nulls."""
        words = np.full((len(block), self.count), None, object)
        for label in np.unique(labels).tolist() if self.count else ():
            rows = np.flatnonzero(np.broadcast_to(labels == label, len(block)))
            parts, _ = self.contributions.for_class(block.take(rows), label)
            largest = np.argsort(-parts, axis=1, kind="stable")[:, : self.count]
            largest[np.take_along_axis(parts, largest, axis=1) < _SMALLEST] = -1
            for feature in np.unique(largest[largest >= 0]).tolist():
                at, places = np.nonzero(largest == feature)
                words[rows[at], places] = self._in_words(feature, frame, block, rows[at])
        return {name: pa.array(column, pa.string()) for name, column in zip(self.names, words.T, strict=True)}

    def of_predictions(
        self, frame: pd.DataFrame, block: Block, log_odds: np.ndarray, calibration: Calibration
    ) -> dict[str, pa.Array]:
        """For the positive class or, with more than two classes, for each row's predicted one."""
        is_binary = log_odds.shape[1] == 1
        return self.columns(
            frame, block, calibration.positive if is_binary else predict(log_odds, calibration, None)
        )

    def _in_words(self, feature: int, frame: pd.DataFrame, block: Block, rows: np.ndarray) -> np.ndarray:
        name, n_numeric = self.features[feature], len(self.features) - block.codes.shape[1]
        column = frame[name].take(rows)
        if name in self.wordings and not pd.api.types.is_bool_dtype(column):
            numbers, positions = np.unique(as_numbers(column), return_inverse=True)
            return np.array(list(map(self.wordings[name], numbers.tolist())), object)[positions]
        positions, levels = pd.factorize(column)
        if feature >= n_numeric:  # Text such as "NA" may count as missing.
            positions = np.where(block.codes[rows, feature - n_numeric] == MISSING, -1, positions)
        return np.array([of_level(name, level) for level in [*levels.tolist(), None]], object)[positions]
