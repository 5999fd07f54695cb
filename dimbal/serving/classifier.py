"""A saved model as a scikit-learn classifier, for Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from sklearn.base import BaseEstimator, ClassifierMixin

from dimbal.engine import run
from dimbal.errors import DataError, JobError
from dimbal.history.encoding import times_of
from dimbal.metrics.threshold import predict
from dimbal.read.times import frame_with_time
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
            Raw rows. Dask input gives a lazy Dask array. For a model with history features, a pandas frame
            that spans twice their look-back is its own history, and its first rows get NaN.

        Returns
        -------
        array
            A column for each of ``classes_``.
        """
        if is_dask_collection(X):
            return self._in_parallel(X).predict_proba(X)
        if (is_late := self._after_own_history(X)) is not None:
            probabilities = np.full((len(X), len(self.classes_)), np.nan)
            probabilities[is_late] = self.predict_proba(self.add_history(X[is_late], history=X))
            return probabilities
        return self.calibration.probabilities(self.checked_log_odds(X))

    def _after_own_history(self, X: Any) -> np.ndarray | None:
        """The rows whose windows lie inside a long frame of raw rows. None for other input."""
        if not self.history or not isinstance(X, pd.DataFrame) or not len(X):
            return None
        recipe = self.history.recipe
        if X.columns.isin(recipe.names).any():
            return None
        if recipe.time not in (X := frame_with_time(X, recipe.time_columns)).columns:
            return None
        times = times_of(X, recipe)
        return times >= times.min() + recipe.lookback if np.ptp(times) >= 2 * recipe.lookback else None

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
        return self.classes_[predict(self.checked_log_odds(X), self.calibration, self.decision_threshold)]

    def explain(self, X: Any, label: Any = None) -> pd.DataFrame:
        """Divide each row's raw score among the model's columns.

        Parameters
        ----------
        X : frame, array, dict or list of dicts
            Raw rows in memory, as for `predict_proba`.
        label : object, optional
            The class whose score is divided. By default, the positive one.

        Returns
        -------
        DataFrame
            A contribution for each of ``feature_names_in_``. A row's sum plus ``attrs["baseline"]`` is its
            log odds of that class, before calibration.

        Examples
        --------
        >>> import dimbal
        >>> from sklearn.datasets import load_breast_cancer
        >>> rows = load_breast_cancer(as_frame=True).frame[["mean radius", "worst area", "target"]]
        >>> rows.to_parquet("rows.parquet")
        >>> job = {"data": {"path": "rows.parquet", "target": "target"}, "samplers": ["none"]}
        >>> model = dimbal.run(job, output="runs/explained", quiet=True).model
        >>> model.explain(rows.head(1), label=0).idxmax(axis=1).item()
        'worst area'
        >>> model.reasons(rows.head(1), count=1)["reason_1"].item()
        'worst area = 2019'
        """
        from dimbal.serving.contributions import Contributions

        labels = self.classes_.tolist()
        if label is not None and label not in labels:
            raise JobError(f"The model has no class {label!r}. Name one of {', '.join(map(repr, labels))}.")
        position = self.calibration.positive if label is None else labels.index(label)
        contributions = Contributions.of(self)

        def columns_of(frame: pd.DataFrame) -> dict[str, np.ndarray]:
            parts, _ = contributions.for_class(self.encode(frame), position)
            return dict(zip(self.features, parts.T, strict=True))

        explained = self._by_row(X, columns_of)
        explained.attrs["baseline"] = contributions.baseline(position)
        return explained

    def reasons(self, X: Any, count: int = 3) -> pd.DataFrame:
        """Say in words which columns raise each row's score most, as ``dimbal predict --reasons`` does.

        Parameters
        ----------
        X : frame, array, dict or list of dicts
            Raw rows in memory, as for `predict_proba`.
        count : int, default=3
            The most reasons for a row.

        Returns
        -------
        DataFrame
            ``reason_1`` and so on, missing where fewer columns raise the score. See `explain` for an example.
        """
        from dimbal.serving.reasons import Reasons

        if not isinstance(count, int | np.integer) or count < 0:
            raise JobError(f"count must be a whole number of reasons, from 0, and not {count!r}.")

        def columns_of(frame: pd.DataFrame) -> dict[str, list[str | None]]:
            block = self.encode(frame)
            found = Reasons.of(self, count).of_predictions(
                frame, block, self.score_block(block), self.calibration
            )
            return {name: words.to_pylist() for name, words in found.items()}

        return self._by_row(X, columns_of)

    def _by_row(self, X: Any, columns_of: Callable[[pd.DataFrame], Mapping[str, Any]]) -> pd.DataFrame:
        """With the index of `X`. In a frame that is its own history, the first rows get missing values."""
        if is_dask_collection(X):
            raise DataError("Only rows in memory can be explained. For more, use dimbal predict --reasons.")
        if (is_late := self._after_own_history(X)) is not None:
            late = self._by_row(self.add_history(X[is_late], history=X), columns_of)
            return late.set_axis(np.flatnonzero(is_late)).reindex(range(len(X))).set_axis(X.index)
        self.checked_log_odds(X)
        frame = self.frame_of(X)
        return pd.DataFrame(columns_of(frame), frame.index)

    def add_history(self, frame: pd.DataFrame, history: pd.DataFrame | None = None) -> pd.DataFrame:
        """Add the history features that the model's job computed, so that the rows can be scored.

        Parameters
        ----------
        frame : pandas DataFrame
            The raw rows to score.
        history : pandas DataFrame, optional
            Raw rows with their labels. Only those earlier than the first row of `frame` are used. If they do
            not cover the model's windows, a `DataError` gives the dates that are needed.

        Returns
        -------
        DataFrame
            `frame` with the new columns. For a model without history features, `frame` itself.
        """
        if not self.history:
            return frame
        if not isinstance(frame, pd.DataFrame) or not isinstance(history, pd.DataFrame | None):
            raise DataError(
                "add_history takes pandas DataFrames. For more rows, use dimbal predict --history."
            )
        columns = [*self.history.columns, *self.history.recipe.time_columns]
        earlier = None if history is None else self.values.in_frame(history, columns)
        features = run(self.history.features(self.values.in_frame(frame, columns), earlier, self.check))
        return frame.assign(**{str(name): values.to_numpy() for name, values in features.items()})

    def _check_has_history(self, X: Any) -> None:
        if not self.history:
            return
        first = X[0] if isinstance(X, list) and X else X
        names = (
            first.keys()
            if isinstance(first, Mapping | pd.Series)
            else getattr(X, "column_names", getattr(X, "columns", self.features))
        )
        if lacking := sorted({*self.features} - {*self.own_features, *names}):
            raise DataError(
                f"The model needs history features, such as {lacking[0]!r}, which the data lacks. Add them "
                "with model.add_history(frame, history=earlier_rows), or use dimbal predict --history."
            )

    def checked_log_odds(self, X: Any) -> np.ndarray:
        """The raw scores of rows in memory, after the input check."""
        self._check_has_history(X)
        block = self.encode(X)
        if self.check:
            sample = self.input_check.sample(block, len(block))
            self.input_check.raise_for_faults(sample, "pass check=False to dimbal.load")
        return self.score_block(block)

    def _in_parallel(self, X: Any) -> Any:
        from dask_ml.wrappers import ParallelPostFit

        self._check_has_history(X)
        if hasattr(X, "columns"):
            check_columns(X.columns, self.features)
        else:
            check_shape(X.shape, self.features)
        return ParallelPostFit(
            self, predict_meta=self.classes_[:1], predict_proba_meta=np.zeros((1, len(self.classes_)))
        )
