"""Each kind of model as a scikit-learn classifier, with the parameters that it has in a job."""

from __future__ import annotations

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dimbal.library.classifier_base import Classifier
from dimbal.models.boosted import Boosted
from dimbal.models.estimator import Sklearn
from dimbal.models.logistic import Logistic
from dimbal.models.networks import LSTM, MLP, Embedding
from dimbal.models.sgd import SGD
from dimbal.models.tree import Tree


class _LinearClassifier(Classifier):
    """A classifier with a coefficient for each column.

    Attributes
    ----------
    coef_ : ndarray
        The coefficients of the numeric columns, then of any target encodings, then of the one-hot columns.
        There is one row for two classes, and otherwise a row for each class.
    intercept_ : ndarray
        The intercept of each row of ``coef_``.
    """

    @property
    def coef_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._scorer.fitted.coef  # type: ignore[attr-defined]

    @property
    def intercept_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._scorer.fitted.intercept  # type: ignore[attr-defined]


class _WithImportances(Classifier):
    """A classifier that says how much it uses each column.

    Attributes
    ----------
    feature_importances_ : ndarray
        The importance of each column of ``X``, as the model's library measures it. A categorical column has
        the sum over its levels, and a column that is no feature has 0.
    """

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        features = [*self._layout.numeric, *self._layout.levels]
        sums = np.bincount(
            self._scorer.preparation.features_of_inputs, self._input_importances(), len(features)
        )
        by_name = dict(zip(features, sums, strict=True))
        return np.array([by_name.get(name, 0.0) for name in self._columns])

    def _input_importances(self) -> np.ndarray:
        return self._scorer.fitted.importances  # type: ignore[attr-defined]


class LogisticRegression(_LinearClassifier, Logistic):
    """Logistic regression with an L2 penalty, trained on all workers.

    It minimises the same loss as scikit-learn's, and is multinomial for more than two classes. A large fit
    starts on a sample, and then needs one or two passes over all the rows.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import LogisticRegression
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> model = LogisticRegression(C=0.5).fit(X, y)
    >>> model.predict_proba(X).shape
    (200, 2)
    >>> model.score(X, y) > 0.9
    True
    """


class SGDClassifier(_LinearClassifier, SGD):
    """A linear classifier trained by averaged stochastic gradient descent on log loss.

    The rows are streamed in shuffled batches that mix the classes, so they need not fit in memory.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import SGDClassifier
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> model = SGDClassifier(alpha=1e-4, random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape
    (200, 2)
    >>> model.score(X, y) > 0.9
    True
    """


class MLPClassifier(Classifier, MLP):
    """A neural network of dense ReLU layers.

    It needs PyTorch, which the ``neural`` extra installs.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import MLPClassifier
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> model = MLPClassifier(hidden_layer_sizes=[16, 8], random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape
    (200, 2)
    >>> model.score(X, y) > 0.9
    True
    """


class EmbeddingClassifier(Classifier, Embedding):
    """A neural network that learns an embedding for each categorical column.

    The embeddings and the numeric columns feed dense ReLU layers. A level not seen in training has an
    embedding of its own.

    It needs PyTorch, which the ``neural`` extra installs.

    Examples
    --------
    >>> import pandas as pd
    >>> from dimbal import EmbeddingClassifier
    >>> X = pd.DataFrame({"channel": ["shop", "app", "phone", "web"] * 50, "amount": range(200)})
    >>> y = X["channel"] == "web"
    >>> model = EmbeddingClassifier(epochs=10, random_state=0).fit(X, y)
    >>> model.predict(X.head(4))
    array([False, False, False,  True])
    """


class LSTMClassifier(Classifier, LSTM):
    """A recurrent network that reads a row's features as a sequence, one value a step.

    It needs PyTorch, which the ``neural`` extra installs.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import LSTMClassifier
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> model = LSTMClassifier(hidden_size=8, epochs=2, random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape, len(model.history_)
    ((200, 2), 2)
    """


class TreeClassifier(_WithImportances, Tree):
    """scikit-learn's decision tree, trained on one worker.

    Rows that do not fit in one worker's memory are refused before training.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import TreeClassifier
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> model = TreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape
    (200, 2)
    >>> model.score(X, y) > 0.9
    True
    """


class BoostedClassifier(_WithImportances, Boosted):
    """Gradient-boosted trees, trained by XGBoost.

    On large data it trains on the rare class and an importance sample of the other rows, on one worker. Row
    weights are rescaled to a mean of 1. It needs the ``boost`` extra.

    Attributes
    ----------
    rows_used_ : int
        How many rows the trees were trained on.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import BoostedClassifier
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> model = BoostedClassifier(n_estimators=20, learning_rate=0.3, random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape, model.rows_used_
    ((200, 2), 200)
    >>> model.score(X, y) > 0.9
    True
    """

    _rescales_weights = True  # XGBoost makes no split where the weights sum to less than `min_child_weight`.

    @property
    def rows_used_(self) -> int | None:
        check_is_fitted(self)
        return self._scorer.fitted.rows_used

    def _input_importances(self) -> np.ndarray:
        booster = self._scorer.fitted.xgboost  # type: ignore[attr-defined]
        gains = booster.get_score(importance_type="gain")  # XGBClassifier's default
        found = np.array([gains.get(name, 0.0) for name in booster.feature_names])
        return found / (found.sum() or 1)


class SklearnClassifier(_WithImportances, Sklearn):
    """A scikit-learn classifier, named by its import path, with text encoded and missing values filled.

    It is streamed in batches if it has ``partial_fit``, and otherwise trained on one worker.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import SklearnClassifier
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> model = SklearnClassifier(
    ...     estimator="sklearn.ensemble.RandomForestClassifier", parameters={"n_estimators": 10}
    ... ).fit(X, y)
    >>> model.predict_proba(X).shape
    (200, 2)
    >>> model.score(X, y) > 0.9
    True
    """

    def _input_importances(self) -> np.ndarray:
        return self._scorer.fitted.estimator.feature_importances_  # type: ignore[attr-defined]
