"""A run's best candidate, stored without code and ready to score raw rows."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal import __version__
from dimbal.errors import DataError, DimbalError
from dimbal.formats import EXTENDED_FORMAT_VERSION, LATEST_FORMAT_VERSION, read_versioned
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.threshold import Threshold
from dimbal.models import MODELS
from dimbal.serving.decision import Decision
from dimbal.serving.frames import as_frame
from dimbal.serving.history import ModelHistory
from dimbal.serving.input_check import InputCheck
from dimbal.serving.one_row import encode_one_row
from dimbal.serving.probe import Probe
from dimbal.serving.profile import Profile
from dimbal.serving.values import ModelValues
from dimbal.storage import Location
from dimbal.table.block import Block
from dimbal.table.encoding import encode_block
from dimbal.table.layout import Layout
from dimbal.training.scorer import Scorer


class SavedModel:
    """Does not import scikit-learn, which would take a fifth of the time of `dimbal predict`."""

    def __init__(self, index: Mapping[str, Any], files: Mapping[str, bytes], check: bool = True) -> None:
        self.index, self.files, self.check = index, files, check
        self.profile = Profile.from_json(index["profile"]) if "profile" in index else None
        probe = Probe.stored(index, files)
        with probe.explaining_version_errors():
            self.scorer, self.layout = Scorer.from_files(index, files)
            probe.verify(self.scorer, self.profile, strict=check)
        self.history = ModelHistory(**index["history"]) if "history" in index else None
        self.values = ModelValues(index, self.layout.levels)
        recipe = self.history.recipe if self.history else None
        self.input_check = InputCheck(self.layout, self.scorer.preparation, self.profile, recipe)
        self.calibration = Calibration.from_json(index["calibration"])
        self.decision_threshold = Threshold(**index["cut"]) if index["cut"] else None
        self.classes_ = np.array(index["classes"], object if isinstance(index["classes"][0], str) else None)
        self.feature_names_in_ = np.array([*self.layout.numeric, *self.layout.levels], object)
        self.n_features_in_ = len(self.feature_names_in_)

    @classmethod
    def open(cls, folder: Location, check: bool = True) -> Self:
        index = read_versioned(folder / "model.json")
        try:
            if index is None or any("/" in name for name in index["files"]):
                raise FileNotFoundError("model.json")
            return cls(index, {name: (folder / name).read_bytes() for name in index["files"]}, check)
        except DimbalError:
            raise
        except Exception as error:  # Each model's library has its own way to refuse a file.
            raise DataError(
                f"The model in {folder} is incomplete or damaged ({error}). Restore it."
            ) from None

    @property
    def features(self) -> list[str]:
        return self.feature_names_in_.tolist()

    @property
    def decision(self) -> Decision:
        return Decision(self.calibration, self.decision_threshold, pa.array(self.index["classes"]))

    @cached_property
    def own_features(self) -> list[str]:
        """Those that history does not make."""
        made = self.history.recipe.dtypes if self.history else ()
        return [name for name in self.features if name not in made]

    def encode(self, rows: Any, first_row: int = 0) -> Block:
        block = encode_one_row(self.values.in_row(rows), self.layout, first_row)
        return block or encode_block(self.frame_of(rows), self.layout, first_row)

    def frame_of(self, rows: Any) -> pd.DataFrame:
        """The rows, with the model's columns read as its job read them."""
        features = self.features
        return self.values.in_frame(as_frame(rows, features), features)

    def log_odds(self, rows: Any) -> np.ndarray:
        """The model's raw scores, without the input check."""
        return self.score_block(self.encode(rows))

    def score_block(self, block: Block) -> np.ndarray:
        """Raw scores. Raises DataError if one is not finite."""
        log_odds = self.scorer.log_odds(block)
        if not np.isfinite(log_odds).all():
            row = block.take(np.flatnonzero(~np.isfinite(log_odds).all(axis=1))[:1])
            sizes = np.abs(self.scorer.preparation.apply(row).to_numpy()[0, : len(self.layout.numeric)])
            suspect = f" Look at column {self.layout.numeric[sizes.argmax()]!r}." if len(sizes) else ""
            raise DataError(
                f"The model gives no finite score for row {row.rows[0]:,}.{suspect} Replace extreme values "
                "with missing ones, or train another kind of model."
            )
        return log_odds


def save_model(
    folder: Location,
    scorer: Scorer,
    layout: Layout,
    calibration: Calibration,
    threshold: Threshold | None,
    profile: Profile,
    history: ModelHistory | None = None,
    values: Mapping[str, Any] | None = None,
    **facts: Any,
) -> None:
    version = MODELS[scorer.kind].format_version
    if history or scorer.preparation.encoded:
        version = EXTENDED_FORMAT_VERSION
    if values or (history and history.recipe.time_parts):
        version = LATEST_FORMAT_VERSION
    index = {
        "format_version": version,
        "dimbal": __version__,
        **facts,
        **(values or {}),
        **({"history": history.model_dump(mode="json")} if history else {}),
        "calibration": calibration.to_json(),
        "cut": threshold and asdict(threshold),
        "profile": asdict(profile),
        "probe": asdict(Probe.of(scorer, profile)),
    }
    for name, data in scorer.to_files(layout, index).items():
        (folder / name).write_bytes(data)
