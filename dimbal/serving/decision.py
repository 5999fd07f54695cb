"""Turns raw scores into the output's `score` and `prediction` columns."""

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
    ) -> pa.Table:
        """The `unscored` rows get nulls."""
        probabilities = self.calibration.probabilities(log_odds)
        columns = {"_row": rows, **{name: pa.array(column) for name, column in carried.items()}}
        added = {"score": probabilities[:, self.calibration.positive]}
        added["prediction"] = self.labels.take(predict(log_odds, self.calibration, self.threshold))
        if len(self.labels) > 2:
            added |= {
                f"score_{label}": probabilities[:, i] for i, label in enumerate(self.labels.to_pylist())
            }
        if unscored is not None and unscored.any():
            positions = pa.array(np.arange(len(rows)), mask=unscored)
            added = {name: pa.array(values).take(positions) for name, values in added.items()}
        # An id or a target that is itself called `score` must not be overwritten.
        return pa.table(
            {f"input_{name}" if name in added else name: value for name, value in columns.items()} | added
        )
