"""A saved model as a scikit-learn classifier, for Python."""

from __future__ import annotations

from typing import Any

import numpy as np
from dask.base import is_dask_collection
from sklearn.base import BaseEstimator, ClassifierMixin

from dimbal.errors import JobError
from dimbal.metrics.threshold import predict
from dimbal.serving.frames import check_columns, check_shape
from dimbal.serving.saved_model import SavedModel


class SavedClassifier(SavedModel, ClassifierMixin, BaseEstimator):
    """Takes a frame with the job's raw columns, in any order and among any others."""

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"<dimbal model {self.index['candidate']} for {self.index['target']}>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self)}

    @property
    def threshold(self) -> float | None:
        """The calibrated score from which a row is predicted positive. More than two classes have none."""
        return self.decision_threshold.probability if self.decision_threshold else None

    def fit(self, X: Any, y: Any = None) -> SavedModel:
        raise JobError("A saved model is final. To train again, run its job.")

    def predict_proba(self, X: Any) -> Any:
        """Calibrated probabilities, a column for each of `classes_`."""
        if is_dask_collection(X):
            return self._in_parallel(X).predict_proba(X)
        return self.calibration.probabilities(self._checked_log_odds(X))

    def predict(self, X: Any) -> Any:
        """Labels, by the run's threshold."""
        if is_dask_collection(X):
            return self._in_parallel(X).predict(X)
        return self.classes_[predict(self._checked_log_odds(X), self.calibration, self.decision_threshold)]

    def _checked_log_odds(self, X: Any) -> np.ndarray:
        block = self.encode(X)
        if self.check:
            sample = self.input_check.sample(block, len(block))
            self.input_check.raise_for_faults(sample, "pass check=False to dimbal.load")
        return self.score_block(block)

    def _in_parallel(self, X: Any) -> Any:
        from dask_ml.wrappers import ParallelPostFit

        if hasattr(X, "columns"):
            check_columns(X.columns, self.features)
        else:
            check_shape(X.shape, self.features)
        return ParallelPostFit(
            self, predict_meta=self.classes_[:1], predict_proba_meta=np.zeros((1, len(self.classes_)))
        )
