"""A run's model, opened for scoring, with what its run recorded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from safetensors import SafetensorError

from dimbal import events
from dimbal.errors import DataError, JobError
from dimbal.formats import read_json
from dimbal.job.config.keys import Section
from dimbal.job.config.settings import get_key, validated
from dimbal.job.store.folder import RunFolder
from dimbal.job.store.promotion import resolve_model
from dimbal.metrics.from_curves import threshold_from_curves
from dimbal.metrics.rule import ThresholdRule
from dimbal.metrics.threshold import Threshold, at_probability
from dimbal.metrics.validation_points import ValidationPoints
from dimbal.read.declared import time_columns, time_name
from dimbal.serving.saved_model import SavedModel
from dimbal.storage import Location

VALIDATION_POINTS = "validation.safetensors"  # in the model's folder


class _ThresholdKeys(Section):
    threshold: ThresholdRule


@dataclass(frozen=True)
class TrainedRun:
    model: SavedModel
    folder: Location  # the model's

    @staticmethod
    def open(
        location: Location, check: bool = True, threshold: Mapping[str, Any] | None = None
    ) -> TrainedRun:
        """From a run folder, its `model` folder, a `latest` pointer, or the folder that holds one."""
        folder = resolve_model(location)
        return TrainedRun(SavedModel.open(folder, check), folder).with_threshold(threshold)

    @property
    def root(self) -> Location:
        """The run's folder, unless the model was copied out of it."""
        return self.folder.parent

    @cached_property
    def job(self) -> dict[str, Any]:
        """The resolved job, as JSON. It is empty for a model folder that was copied out of its run."""
        return (RunFolder(self.root).manifest() or {}).get("job", {})

    def column(self, role: str) -> str | None:
        """The column that the job named as `time`, `group`, `amount` or `weight`."""
        if role == "time":
            return time_name(self.time_columns) or None
        return self.job.get("data", {}).get(role)

    @property
    def time_columns(self) -> tuple[str, ...]:
        """The stored columns that hold the time."""
        return time_columns(self.job.get("data", {}).get("time"))

    def note_blocked_groups(self, remedy: str) -> None:
        """If the run's evaluation left out the groups with a known positive."""
        if get_key(self.job, "split.exclude_known_groups"):
            events.note(
                f"The run's threshold and figures assume that each {self.column('group')} with a known "
                "positive is blocked and left out (split.exclude_known_groups). If the data still has them, "
                f"there are more alerts than its report says. {remedy}"
            )

    def with_threshold(self, keys: Mapping[str, Any] | None) -> TrainedRun:
        """With the threshold of these `[threshold]` keys. A value alone goes with the job's own rule."""
        if not keys:
            return self
        model, own = self.model, self.job.get("threshold", {})
        if not (before := model.decision_threshold):
            raise JobError(
                f"The model has {len(model.classes_)} classes and predicts the most probable one, so it has "
                "no threshold to set."
            )
        if isinstance(keys, Mapping) and keys.get("rule") in (None, own.get("rule")):
            keys = {**own, **keys}
        rule = validated(_ThresholdKeys, {"threshold": keys}).threshold
        if own and rule == ThresholdRule(**own):
            return self
        threshold = self._threshold_by(rule)
        events.note(
            f"The threshold is {threshold.probability:.4g}, in place of the run's {before.probability:.4g}. "
            f"{threshold.note or ''}".rstrip()
        )
        index = {**model.index, "cut": asdict(threshold)}
        return replace(self, model=type(model)(index, model.files, model.check))

    def _threshold_by(self, rule: ThresholdRule) -> Threshold:
        if rule.rule == "fixed" and rule.value:
            return at_probability(rule.value, self.model.calibration)
        budget, points = get_key(self.job, "evaluate.alerts_per_day"), self._validation_points()
        if points and (found := points.threshold(rule, rule.value or budget or 0, self.model.calibration)):
            return found
        diagnostics, index = read_json(self.root / "diagnostics.json") or {}, self.model.index
        tested = diagnostics.get("candidates", {}).get(index["candidate"])
        if not (best := diagnostics.get("refit") if index.get("refit") else tested):
            raise JobError(
                f"threshold.rule {rule.rule!r} needs the run's validation curves, but {self.root} has no "
                'diagnostics.json with them. Name the whole run folder, or use threshold.rule = "fixed".'
            )
        return threshold_from_curves(best["validation"], self.model.calibration, rule, budget)

    def _validation_points(self) -> ValidationPoints | None:
        """A model of dimbal 0.1.0 has none."""
        file = self.folder / VALIDATION_POINTS
        try:
            return ValidationPoints.from_bytes(file.read_bytes()) if file.exists() else None
        except (SafetensorError, TypeError):
            raise DataError(f"{file} is damaged. Restore it.") from None
