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
    @property
    def coef_(self) -> np.ndarray:
        """For the numeric columns, then the one-hot ones."""
        check_is_fitted(self)
        return self._scorer.fitted.coef  # type: ignore[attr-defined]

    @property
    def intercept_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._scorer.fitted.intercept  # type: ignore[attr-defined]


class LogisticRegression(_LinearClassifier, Logistic):
    """scikit-learn's optimum, reached by parallel passes."""


class SGDClassifier(_LinearClassifier, SGD):
    """A linear model trained over shuffled, class-mixed batches."""


class MLPClassifier(Classifier, MLP):
    """Dense ReLU layers."""


class EmbeddingClassifier(Classifier, Embedding):
    """A network with an embedding for each categorical column."""


class LSTMClassifier(Classifier, LSTM):
    """Reads a row's features as a sequence."""


class TreeClassifier(Classifier, Tree):
    """A decision tree, grown on one worker."""


class BoostedClassifier(Classifier, Boosted):
    """XGBoost, on one worker or across all."""

    _rescales_weights = True  # XGBoost makes no split where the weights sum to less than `min_child_weight`.


class SklearnClassifier(Classifier, Sklearn):
    """A scikit-learn classifier by import path, given dimbal's encoding of text and gaps."""
