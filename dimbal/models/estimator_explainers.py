"""Exact explainers for those of scikit-learn's classifiers that are linear, or average trees."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dimbal.kernels.tree_shapley import FlatTree
from dimbal.models.explainers import Explainer, ForestExplainer, LinearExplainer, Parts
from dimbal.models.scores import from_probabilities

LogOdds = Callable[[np.ndarray], np.ndarray]  # of a matrix


def explainer_of(estimator: Any, usual: np.ndarray, log_odds: LogOdds) -> Explainer | None:
    """The estimator must have seen every class."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from sklearn.svm import LinearSVC
    from sklearn.tree import DecisionTreeClassifier

    if isinstance(estimator, DecisionTreeClassifier):
        return ForestExplainer.of([flat_tree(estimator)])
    if isinstance(estimator, RandomForestClassifier | ExtraTreesClassifier):
        return ForestExplainer.of(list(map(flat_tree, estimator.estimators_)))
    is_linear = type(estimator).__module__.startswith("sklearn.linear_model.")
    if not (is_linear or isinstance(estimator, LinearSVC | LinearDiscriminantAnalysis)):
        return None
    coef, has_probabilities = (
        np.atleast_2d(estimator.coef_).astype(float),
        hasattr(estimator, "predict_proba"),
    )
    each_on_its_own = has_probabilities and hasattr(estimator, "loss")  # as SGDClassifier trains its classes
    linear = LinearExplainer(coef, np.zeros(len(coef)) + estimator.intercept_, usual, not each_on_its_own)
    return _Completed(linear, log_odds) if len(coef) > 1 and has_probabilities else linear


def flat_tree(classifier: Any) -> FlatTree:
    """A fitted DecisionTreeClassifier, as `ForestExplainer.of` takes it."""
    tree, n_classes = classifier.tree_, len(classifier.classes_)
    log_odds = from_probabilities(tree.value[:, 0], np.arange(n_classes), n_classes)
    splits = tree.children_left, tree.children_right, tree.feature, tree.threshold
    return FlatTree(*splits, tree.weighted_n_node_samples, log_odds)


@dataclass(frozen=True, eq=False)
class _Completed(Explainer):
    """Raw scores that come from probabilities level off near 0 and 1. Each part gives way by its size."""

    linear: LinearExplainer
    log_odds: LogOdds

    def contributions(self, matrix: np.ndarray, output: int) -> Parts:
        parts, baseline = self.linear.contributions(matrix, output)
        rest, sizes = self.log_odds(matrix)[:, output] - baseline - parts.sum(axis=1), abs(parts) + 1e-300
        return parts + sizes / sizes.sum(axis=1, keepdims=True) * rest[:, None], baseline
