"""What every classifier shares: fitting on any container, and predicting."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from dask.base import is_dask_collection
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from dimbal.containers.inputs import Inputs
from dimbal.errors import DataError
from dimbal.library.added_rows import mark_added_rows
from dimbal.library.features import Columns, KnowsColumns, unfitted_on_failure
from dimbal.library.scoring import default_score
from dimbal.library.weights import checked_weights, with_class_weights
from dimbal.metrics.calibration import Calibration
from dimbal.models.base import Epoch, Model
from dimbal.models.gathered import for_training
from dimbal.parameters import Count, NotNegative, RandomState, seed_of
from dimbal.prepare.options import PrepareOptions
from dimbal.sampling.baselines import ClassWeight
from dimbal.table.encoding import encode_block
from dimbal.table.table import Table
from dimbal.training.steps import prepare


class Classifier(ClassifierMixin, KnowsColumns, Model):
    """A model with scikit-learn's interface.

    Text columns are encoded, and missing numbers become the column's mean. Nothing is scaled or calibrated.

    Parameters
    ----------
    class_weight : "balanced", dict or None
        ``"balanced"`` weights the rows so that every class counts the same. A dict gives each class's
        weight, which is 1 if it is left out.
    categorical_features : list, str or None
        Columns to treat as categories whatever their type, by name, by position or as a mask.
    passthrough : list, str or None
        Columns that are not features, such as ids, by name, by position or as a mask.
    max_levels : int
        How many of a category's commonest levels get a column each.
    target_encoding : bool or "auto"
        Whether the other levels get a number, cross-fitted from their labels. ``"auto"`` leaves it out if
        the rows look oversampled and reordered, because copies would then leak their labels.
    random_state : int, RandomState, Generator or None
        The seed for training, and for choosing the rows that early stopping watches.

    Attributes
    ----------
    classes_ : ndarray
        The sorted class labels.
    history_ : list of dict
        Each epoch's ``train_loss`` and, with early stopping, ``validation_loss``. It is empty for a model
        without epochs.
    n_iter_ : int
        How many epochs or passes the fit took, for a model that has them.
    """

    class_weight: Literal["balanced"] | Mapping[Any, NotNegative] | None = None
    categorical_features: Columns = None
    passthrough: Columns = None
    max_levels: Count = 100
    target_encoding: bool | Literal["auto"] = "auto"
    random_state: RandomState = None

    _rescales_weights: ClassVar[bool] = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Train the model.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.
        y : array or Series, in memory or Dask
            Each row's class.
        sample_weight : array or Series, default=None
            Each row's weight, which must not be negative.
        X_val, y_val : as X and y, default=None
            The rows that early stopping watches. Without them, a tenth of ``X`` is set aside.

        Returns
        -------
        self
            The fitted classifier.
        """
        with unfitted_on_failure(self):
            inputs = Inputs(X, y, sample_weight=sample_weight)
            self._learn_columns(inputs)
            if y is not None and inputs.containers["y"].empty.shape[1:] == (1,):
                message = "A column-vector y was passed when a 1d array was expected. Its one column is used."
                warnings.warn(message, DataConversionWarning, stacklevel=2)
            inputs.run(self._fit(inputs, X_val, y_val))
        return self

    def decision_function(self, X: Any) -> Any:
        """Compute each row's log-odds.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.

        Returns
        -------
        array
            The log-odds of the second class or, with more than two classes, a column for each class against
            the rest. Lazy for Dask input.
        """
        return self._mapped(self._margins, X)

    def predict_proba(self, X: Any) -> Any:
        """Compute each row's class probabilities, without calibration.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.

        Returns
        -------
        array
            A column for each of ``classes_``. Lazy for Dask input.
        """
        return self._mapped(self._probabilities, X)

    def predict(self, X: Any) -> Any:
        """Predict each row's most probable class.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.

        Returns
        -------
        array
            A label for each row. Lazy for Dask input.
        """
        return self._mapped(self._labels, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.
        y : array or Series, in memory or Dask
            Each row's class.
        sample_weight : array or Series, default=None
            Each row's weight.

        Returns
        -------
        float
            The share of the rows that are predicted correctly.
        """
        check_is_fitted(self)
        return default_score(self, X, y, sample_weight)

    async def _fit(self, inputs: Inputs, X_val: Any, y_val: Any) -> None:
        await inputs.use_features(inputs.named(self.categorical_features), inputs.named(self.passthrough))
        rows = await inputs.persist_if_fits(for_training(await inputs.table()), carries_X=False)
        if len(rows.classes) < 2:
            raise DataError(f"y needs more than 1 class to train on, but has {len(rows.classes)} class.")
        if isinstance(self.class_weight, Mapping):
            rows = with_class_weights(rows, self.class_weight)
        if "sample_weight" in inputs.containers or isinstance(self.class_weight, Mapping):
            rows = await checked_weights(rows, self._rescales_weights)
        self._layout, seed = inputs.layout, seed_of(self.random_state)
        stopping = None if X_val is None else await self._validation_rows(X_val, y_val, rows.classes)
        options = PrepareOptions(
            scale="none", max_levels=self.max_levels, target_encoding=bool(self.target_encoding)
        )
        if options.encoded_columns(inputs.layout):
            rows, may_hide_copies = await mark_added_rows(rows)
            if may_hide_copies and self.target_encoding == "auto":
                options = options.model_copy(update={"target_encoding": False})
        training_set = await prepare(
            rows, inputs.layout, options, seed, stops_early=self.stops_early, stopping=stopping
        )
        if self.class_weight == "balanced":
            training_set = await training_set.resample(ClassWeight())
        epochs = list[Epoch]()
        self._scorer = await training_set.train(self, seed, epochs.append)
        self.classes_, self.history_ = np.array(rows.classes), epochs
        if n_iter := len(epochs) or getattr(self._scorer.fitted, "n_passes", 0):
            self.n_iter_ = n_iter

    async def _validation_rows(self, X: Any, y: Any, classes: Sequence[Any]) -> Table:
        watched = Inputs(X if is_dask_collection(X) else self._features(X), y)
        watched.layout = self._layout
        table = for_training(await watched.table())
        if list(table.classes) != list(classes):
            raise DataError(f"y_val must have the classes of y, {classes}, but has {table.classes}.")
        return table

    def _features(self, X: Any) -> Any:
        return self._matched(X, [*self._layout.numeric, *self._layout.levels])

    def _log_odds(self, X: Any) -> np.ndarray:
        return self._scorer.log_odds(encode_block(self._features(X), self._layout))

    def _margins(self, X: Any) -> np.ndarray:
        return self._log_odds(X)[:, 0] if len(self.classes_) == 2 else self._log_odds(X)

    def _probabilities(self, X: Any) -> np.ndarray:
        return Calibration.identity(len(self.classes_), 1).probabilities(self._log_odds(X))

    def _labels(self, X: Any) -> np.ndarray:
        margins = self._margins(X)
        return self.classes_[(margins > 0).astype(int) if margins.ndim == 1 else margins.argmax(axis=1)]
