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
    """A run's model, as `dimbal.load` returns it.

    It takes the job's raw columns, in any order and among any others.

    Attributes
    ----------
    classes_ : ndarray
        The class labels.
    threshold : float or None
        The calibrated score from which a row is predicted positive. It is None for more than two classes.
    feature_names_in_ : ndarray of str
        The columns that the model needs. A plain array must have them in this order.
    n_features_in_ : int
        The number of those columns.
    """

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"<dimbal model {self.index['candidate']} for {self.index['target']}>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self)}

    @property
    def threshold(self) -> float | None:
        return self.decision_threshold.probability if self.decision_threshold else None

    def fit(self, X: Any, y: Any = None) -> SavedModel:
        """Refuse with a `JobError`. The method exists because scikit-learn expects it of a classifier."""
        raise JobError("A saved model is final. To train again, run its job.")

    def predict_proba(self, X: Any) -> Any:
        """Estimate the calibrated probability of each class.

        Parameters
        ----------
        X : frame, array, dict or list of dicts
            Raw rows. Dask input gives a lazy Dask array.

        Returns
        -------
        array
            A column for each of ``classes_``.
        """
        if is_dask_collection(X):
            return self._in_parallel(X).predict_proba(X)
        return self.calibration.probabilities(self._checked_log_odds(X))

    def predict(self, X: Any) -> Any:
        """Predict each row's class, by the run's threshold.

        Parameters
        ----------
        X : frame, array, dict or list of dicts
            Raw rows. Dask input gives a lazy Dask array.

        Returns
        -------
        array
            Labels, as the training data spelt them.
        """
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
