"""A run's model, opened for scoring, with what its run recorded."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dimbal.job.store.folder import RunFolder
from dimbal.job.store.promotion import resolve_model
from dimbal.serving.saved_model import SavedModel
from dimbal.storage import Location


@dataclass(frozen=True)
class TrainedRun:
    model: SavedModel
    root: Location  # the folder that holds the model's folder

    @staticmethod
    def open(location: Location, check: bool = True) -> TrainedRun:
        """From a run folder, its `model` folder, a `latest` pointer, or the folder that holds one."""
        folder = resolve_model(location)
        return TrainedRun(SavedModel.open(folder, check), folder.parent)

    @cached_property
    def job(self) -> dict[str, Any]:
        """The resolved job, as JSON. It is empty for a model folder that was copied out of its run."""
        return (RunFolder(self.root).manifest() or {}).get("job", {})

    def column(self, role: str) -> str | None:
        """The column that the job named as `time`, `group`, `amount` or `weight`."""
        return self.job.get("data", {}).get(role)
