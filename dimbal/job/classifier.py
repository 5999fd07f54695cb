"""A saved model as a scikit-learn classifier, for Python."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from dask.base import is_dask_collection
from sklearn.base import BaseEstimator, ClassifierMixin

from dimbal.errors import JobError
from dimbal.job.saved_model import SavedModel
from dimbal.metrics.threshold import predict


class SavedClassifier(SavedModel, ClassifierMixin, BaseEstimator):
    """Takes a pandas or Dask frame with the job's raw columns, in any order and among any others."""

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"<dimbal model {self.index['candidate']} for {self.index['target']}>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self)}

    @property
    def threshold(self) -> float | None:
        """The calibrated score from which a row is predicted positive. More than two classes have none."""
        return self.cut.probability if self.cut else None

    def fit(self, X: Any, y: Any = None) -> SavedModel:
        raise JobError("A saved model is final. To train again, run its job.")

    def predict_proba(self, X: Any) -> Any:
        """Calibrated probabilities, a column for each of `classes_`."""
        if is_dask_collection(X):
            return self._in_parallel(X).predict_proba(X)
        return self.calibration.probabilities(self.log_odds(X))

    def predict(self, X: Any) -> Any:
        """Labels, by the run's threshold."""
        if is_dask_collection(X):
            return self._in_parallel(X).predict(X)
        return self.classes_[predict(self.log_odds(X), self.calibration, self.cut)]

    def _in_parallel(self, X: Any) -> Any:
        from dask_ml.wrappers import ParallelPostFit

        if hasattr(X, "columns"):
            self.check_columns(X.columns)
        else:
            self._check_shape(X.shape)
        return ParallelPostFit(
            self, predict_meta=self.classes_[:1], predict_proba_meta=np.zeros((1, len(self.classes_)))
        )


def load(run: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None) -> SavedClassifier:
    """The model of a run folder, of a `model/` folder, or of the run that a `latest` pointer names."""
    return SavedClassifier.open(run, storage_options)
