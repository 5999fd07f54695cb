"""A run's best candidate, stored without code and ready to score raw rows."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd

from dimbal import __version__
from dimbal.errors import DataError, DimbalError, did_you_mean
from dimbal.job.folder import FORMAT_VERSION, read_versioned
from dimbal.job.promotion import resolve_run
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.threshold import Cut
from dimbal.selection.scorer import Scorer
from dimbal.storage import Location
from dimbal.table.layout import Layout
from dimbal.table.survey import encode_block


class SavedModel:
    """Free of scikit-learn, whose import would be a fifth of the time that `dimbal predict` takes."""

    def __init__(self, index: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
        self.index, self.files = index, files
        self.scorer, self.layout = Scorer.from_files(index, files)
        self.calibration = Calibration.from_json(index["calibration"])
        self.cut = Cut(**index["cut"]) if index["cut"] else None
        self.classes_ = np.array(index["classes"], object if isinstance(index["classes"][0], str) else None)
        self.feature_names_in_ = np.array([*self.layout.numeric, *self.layout.levels], object)
        self.n_features_in_ = len(self.feature_names_in_)

    @classmethod
    def open(cls, run: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None) -> Self:
        folder = Location(os.fspath(run), storage_options or {})
        if not (folder / "model.json").exists():
            folder = resolve_run(folder).root / "model"
        index = read_versioned(folder / "model.json")
        try:
            if index is None or any("/" in name for name in index["files"]):
                raise FileNotFoundError("model.json")
            return cls(index, {name: (folder / name).read_bytes() for name in index["files"]})
        except DimbalError:
            raise
        except Exception as error:  # Each model's library has its own way to refuse a file.
            raise DataError(
                f"The model in {folder} is incomplete or damaged ({error}). Restore it."
            ) from None

    def log_odds(self, frame: Any) -> np.ndarray:
        """The model's raw scores."""
        if hasattr(frame, "to_pandas"):  # Arrow and Polars: their names count too.
            frame = frame.to_pandas()
        if not isinstance(frame, pd.DataFrame):
            self._check_shape(np.shape(frame))
            frame = pd.DataFrame(frame, columns=self.feature_names_in_, copy=False)
        self.check_columns(frame.columns)
        return self.scorer.scored(encode_block(frame, None, 0, self.layout, (), {})).numbers

    def check_columns(self, columns: Any) -> None:
        if missing := [name for name in self.feature_names_in_ if name not in columns]:
            spare = [name for name in columns if name not in self.feature_names_in_]
            hint = did_you_mean(missing[0], spare)
            raise DataError(
                f"The model needs column {', '.join(map(repr, missing))}, which the data lacks. "
                + (hint if hint.endswith("?") else "Add it, even if it is empty.")
            )
        repeated = {name for name, count in Counter(columns).items() if count > 1}
        for name in repeated.intersection(self.feature_names_in_):
            raise DataError(f"The data has more than one column {name!r}. Keep one.")

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if shape[1:] != (self.n_features_in_,):
            names = ", ".join(self.feature_names_in_)
            raise DataError(f"Pass a DataFrame, or an array with these columns in order: {names}.")


def save_model(
    folder: Location, scorer: Scorer, layout: Layout, calibration: Calibration, cut: Cut | None, **facts: Any
) -> None:
    index = {
        "format_version": FORMAT_VERSION,
        "dimbal": __version__,
        **facts,
        "calibration": calibration.to_json(),
        "cut": cut and asdict(cut),
    }
    for name, data in scorer.to_files(layout, index).items():
        (folder / name).write_bytes(data)
