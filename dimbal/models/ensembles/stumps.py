"""AdaBoost on stumps, with each column sorted once. scikit-learn's sorts every column for every stump."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from dimbal.kernels.tree_shapley import FlatTree

_CELLS = 2**15  # Columns are searched in slices that fit in the cache.
_TINY = 1e-12  # of the total weight


@dataclass
class BoostedStumps:
    """The model of scikit-learn's default `AdaBoostClassifier`, for classes that are numbered from 0."""

    n_estimators: int = 50

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        columns = np.ascontiguousarray(X.T, np.float32)
        self.classes_ = np.arange(y.max() + 1)
        self.stumps_: list[FlatTree] = []
        in_class, slices, says = y == self.classes_[:, None], list(_sorted_slices(columns)), list[float]()
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        for _ in range(self.n_estimators):
            weights = weights / weights.sum()
            stump, is_wrong = _best_stump(columns, slices, in_class * weights, y)
            error = weights[is_wrong].sum()
            say = samme_weight(error, len(self.classes_))
            if say or not says:
                self.stumps_.append(stump)
                says.append(say or 1.0)
            if not (say and error):
                break
            weights = weights * np.where(is_wrong, 1, np.exp(-say))
        self.estimator_weights_ = np.array(says)
        used = [stump.feature[0] for stump in self.stumps_]
        self.feature_importances_ = np.bincount(used, says, len(columns)) / sum(says)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        matrix, rivals = np.asarray(X, np.float32), max(len(self.classes_) - 1, 1)
        votes = np.zeros((len(matrix), len(self.classes_)))
        for stump, say in zip(self.stumps_, self.estimator_weights_, strict=True):
            leaves = 1 + (matrix[:, stump.feature[0]] > stump.threshold[0])
            votes[np.arange(len(matrix)), stump.value.argmax(axis=1)[leaves]] += say
        odds = np.exp(votes / self.estimator_weights_.sum() * (rivals + 1) / rivals**2)
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


def samme_weight(error: float, n_classes: int) -> float:
    """A member's weight in AdaBoost (Zhu and others, 2009). It is 0 for one that is no better than chance."""
    if error <= 0:
        return 1.0
    return float(np.log((1 - error) / error * (n_classes - 1))) if error < 1 - 1 / n_classes else 0.0


_Slice = tuple[int, np.ndarray, np.ndarray]  # its first column, its rows in order, and where values rise


def _sorted_slices(columns: np.ndarray) -> Iterator[_Slice]:
    step = max(1, _CELLS // columns.shape[1])
    for start in range(0, len(columns), step):
        order = columns[start : start + step].argsort(axis=1, kind="stable")
        values = np.take_along_axis(columns[start : start + step], order, axis=1)
        if len(rises := np.flatnonzero(np.diff(values, append=values[:, -1:]))):
            yield start, order, rises


def _best_stump(
    columns: np.ndarray, slices: list[_Slice], by_class: np.ndarray, labels: np.ndarray
) -> tuple[FlatTree, np.ndarray]:
    """The split with the least Gini impurity, and the rows that it gets wrong."""
    totals, best, feature, threshold = by_class.sum(axis=1), -1.0, 0, np.float64(columns[0].max())
    for start, order, rises in slices:
        below = by_class.take(order, axis=1).cumsum(axis=2).reshape(len(totals), -1).take(rises, axis=1)
        purity = _purity(below) + _purity(totals[:, None] - below)
        if purity[at := purity.argmax()] > best:
            column, rank = divmod(rises[at], order.shape[1])
            best, feature = purity[at], start + column
            threshold = columns[feature, order[column, rank : rank + 2]].mean(dtype=float)
    goes_right = columns[feature] > threshold
    shares = np.array([totals, by_class @ ~goes_right, by_class @ goes_right])
    if not goes_right.any():  # No column varies.
        shares[2] = totals
    sizes = np.array([len(labels), np.sum(~goes_right), np.sum(goes_right)])
    splits = np.array([1, -1, -1]), np.array([2, -1, -1]), np.full(3, feature), np.full(3, threshold)
    return FlatTree(*splits, sizes, shares), shares.argmax(axis=1)[1 + goes_right] != labels


def _purity(by_class: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", by_class, by_class) / np.maximum(by_class.sum(axis=0), _TINY)
