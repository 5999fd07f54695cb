"""Turns raw scores into the output's `score` and `prediction` columns."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal.metrics.calibration import Calibration
from dimbal.metrics.threshold import Threshold, predict


@dataclass(frozen=True)
class Decision:
    calibration: Calibration
    threshold: Threshold | None
    labels: pa.Array

    def table(
        self,
        rows: np.ndarray,
        carried: pd.DataFrame,
        log_odds: np.ndarray,
        unscored: np.ndarray | None = None,
        reasons: Mapping[str, pa.Array] | None = None,
    ) -> pa.Table:
        """The `unscored` rows get nulls."""
        probabilities = self.calibration.probabilities(log_odds)
        added = {"score": probabilities[:, self.calibration.positive]}
        added["prediction"] = self.labels.take(predict(log_odds, self.calibration, self.threshold))
        if len(self.labels) > 2:
            added |= {
                f"score_{label}": probabilities[:, i] for i, label in enumerate(self.labels.to_pylist())
            }
        added |= reasons or {}
        if unscored is not None and unscored.any():
            positions = pa.array(np.arange(len(rows)), mask=unscored)
            added = {name: pa.array(values).take(positions) for name, values in added.items()}
        columns = [rows, *(pa.array(column) for _, column in carried.items()), *added.values()]
        return pa.table(columns, ["_row", *carried_names(carried.columns, added), *added])


def carried_names(names: Iterable[str], added: Collection[str]) -> list[str]:
    """An input column that is itself called `score` must not be mistaken for the output's."""
    return [f"input_{name}" if name in added else name for name in names]
