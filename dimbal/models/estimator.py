"""Any scikit-learn-compatible classifier, named by its import path."""

from __future__ import annotations

import dataclasses
import pkgutil
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np

from dimbal.engine import Capacity
from dimbal.errors import JobError, did_you_mean
from dimbal.models.base import Fitted, Model, Training, slices
from dimbal.models.estimator_explainers import explainer_of
from dimbal.models.estimator_files import estimator_from_files, estimator_to_files
from dimbal.models.explainers import Explainer
from dimbal.models.gathered import Encoded, for_training, gathered_size, on_one_worker
from dimbal.models.incremental import can_stream, explaining_refusals, fit_with, partial_fit
from dimbal.models.scores import from_estimator, from_probabilities, n_outputs
from dimbal.parameters import Count, for_positions
from dimbal.table.block import Block
from dimbal.table.design import Design

_EXAMPLE = 'estimator = "sklearn.ensemble.RandomForestClassifier"'


class Sklearn(Model):
    """Streamed if the classifier can use `partial_fit`, else trained on one worker.

    Parameters
    ----------
    estimator : str
        The import path of a classifier that has ``predict_proba`` or ``decision_function``, such as
        ``"sklearn.ensemble.RandomForestClassifier"``. It must be given.
    parameters : dict
        The classifier's own parameters. In a job file they may also stand beside ``estimator``.
    epochs : int or "auto"
        The passes over the rows, for a classifier with ``partial_fit``. ``"auto"`` is 10 if it has
        ``max_iter``, else 1.
    """

    kind: ClassVar[str] = "sklearn"
    libraries: ClassVar[tuple[str, ...]] = ("sklearn",)

    estimator: str = ""
    parameters: dict[str, Any] = dataclasses.field(default_factory=dict)
    epochs: Count | Literal["auto"] = "auto"

    @classmethod
    def from_job(cls, parameters: dict[str, Any]) -> Self:
        """Keys other than `estimator` and `epochs` go to the classifier."""
        others = dict(parameters)
        ours: dict[str, Any] = {name: others.pop(name) for name in ("estimator", "epochs") if name in others}
        if not isinstance(listed := others.pop("parameters", {}), Mapping):
            raise JobError("The sklearn model's parameters must be a table, as in parameters.C = 0.1.")
        return super().from_job({**ours, "parameters": {**listed, **others}})

    def check_parameters(self) -> None:
        super().check_parameters()
        # Only a fitted classifier shows whether it can be saved, so fit one on a few made-up rows.
        trial = self._build(seed=0)
        brief = {"n_estimators": 2, "verbose": 0}  # Scripts read the command's standard output.
        trial.set_params(**{name: brief[name] for name in brief.keys() & trial.get_params().keys()})
        try:
            with warnings.catch_warnings(action="ignore"):
                trial.fit(np.random.default_rng(0).random((60, 4)), np.arange(60) % 2)
        except Exception as error:  # Most failures are ignored: some settings suit only the real data.
            if type(error).__name__ == "InvalidParameterError":  # scikit-learn does not export the class.
                raise JobError(str(error)) from None
        estimator_to_files(trial)

    def memory_needed(self, n_rows: int, design: Design, n_classes: int, capacity: Capacity) -> int:
        return 0 if can_stream(self._build(seed=0)) else gathered_size(n_rows, design.width)

    async def train(self, training: Training) -> FittedEstimator:
        rows, design, seed = for_training(training.rows), training.design, training.seed
        estimator, classes = for_positions(self._build(seed), rows.classes), np.arange(len(rows.classes))
        name, arrays, width = "train-sklearn", Encoded(design), design.width
        if can_stream(estimator):
            epochs = None if self.epochs == "auto" else self.epochs
            fitted = await partial_fit(name, estimator, rows, arrays, width, seed, classes, epochs)
            labels = classes.tolist()
        else:
            size = gathered_size(rows.n_rows, width)
            fitted, labels = await on_one_worker(name, _fit, rows, arrays, estimator, size=size)
        return FittedEstimator(fitted, labels, len(classes), design)

    @classmethod
    def load(cls, files: Mapping[str, bytes], design: Design) -> FittedEstimator:
        estimator, about = estimator_from_files(files, design.width)
        return FittedEstimator(estimator, about["labels"], about["n_classes"], design)

    def _build(self, seed: int) -> Any:
        from sklearn.base import is_classifier

        try:
            estimator_class = pkgutil.resolve_name(self.estimator)
        except (ValueError, ImportError, AttributeError) as error:
            raise JobError(
                f"Cannot import {self.estimator!r}: {error}. Write, for example, {_EXAMPLE}."
            ) from None
        has_scores = any(hasattr(estimator_class, name) for name in ("predict_proba", "decision_function"))
        is_estimator = all(hasattr(estimator_class, name) for name in ("fit", "get_params"))
        if not (isinstance(estimator_class, type) and is_estimator and has_scores):
            raise JobError(
                f"{self.estimator} is not a classifier with predict_proba or decision_function. "
                f"Write, for example, {_EXAMPLE}."
            )
        try:
            known = estimator_class().get_params()
        except TypeError as error:
            raise JobError(f"{self.estimator} cannot be built from plain values: {error}.") from None
        # Outlier detectors and mixtures give scores too, but ignore the labels.
        if hasattr(estimator_class, "__sklearn_tags__") and not is_classifier(estimator_class()):
            raise JobError(f"{self.estimator} is not a classifier. Write, for example, {_EXAMPLE}.")
        for name in self.parameters.keys() - known.keys():
            raise JobError(
                f"{estimator_class.__name__} has no parameter {name!r}. {did_you_mean(name, known)}"
            )
        seeded = {"random_state": seed % 2**31} if "random_state" in known else {}
        return estimator_class(**seeded | self.parameters)


@dataclass(frozen=True)
class FittedEstimator(Fitted):
    estimator: Any
    labels: list[int]  # the classes that it was shown, in the order of its outputs
    n_classes: int
    design: Design

    def log_odds(self, block: Block) -> np.ndarray:
        if not len(block):
            return np.zeros((0, n_outputs(self.n_classes)))
        with explaining_refusals(self.estimator):
            parts = [self._log_odds(self.design.matrix(part)) for part in slices(block, self.design.width)]
        return np.concatenate(parts, dtype=np.float64)

    def _log_odds(self, matrix: np.ndarray) -> np.ndarray:
        labels = np.array(self.labels)
        if len(labels) == 1:
            return from_probabilities(np.ones((len(matrix), 1)), labels, self.n_classes)
        return from_estimator(self.estimator, matrix, labels, self.n_classes)

    def explainer(self, usual: np.ndarray) -> Explainer | None:
        has_every_class = len(self.labels) == self.n_classes
        return explainer_of(self.estimator, usual, self._log_odds) if has_every_class else None

    def to_files(self) -> dict[str, bytes]:
        return estimator_to_files(self.estimator, labels=self.labels, n_classes=self.n_classes)


def _fit(
    matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, estimator: Any
) -> tuple[Any, Any]:
    from sklearn.base import clone

    present, dense = np.unique(labels, return_inverse=True)  # XGBoost allows no gaps among the labels.
    fitted = clone(estimator)
    if len(present) > 1:
        with explaining_refusals(fitted):
            fit_with(fitted.fit, matrix, dense, weights)
    return fitted, present.tolist()
