"""The samplers that fit a scikit-learn estimator on one worker, with imbalanced-learn's interface."""

from __future__ import annotations

from dataclasses import replace
from typing import Self

from dimbal import sampling
from dimbal.containers.inputs import Inputs
from dimbal.library.sampler_base import Resampler
from dimbal.table.table import Table


class InstanceHardnessThreshold(Resampler, sampling.InstanceHardnessThreshold):
    """Undersample by keeping the rows that a cross-validated classifier is surest of.

    Rows that tie with the last one stay too, so a class can keep more rows than were asked for.
    All rows must fit on one worker.

    Attributes
    ----------
    estimator_ : classifier
        The classifier, of which each fold fits a copy.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from dimbal import InstanceHardnessThreshold
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> sampler = InstanceHardnessThreshold(estimator=LogisticRegression(), random_state=0)
    >>> X_res, y_res = sampler.fit_resample(X, y)
    >>> np.bincount(y), np.bincount(y_res)
    (array([180,  20]), array([20, 20]))
    """

    _groups_by_class = True


class ClusterCentroids(Resampler, sampling.ClusterCentroids):
    """Undersample by replacing a class with the centres of its clusters.

    A centre's parent is the row nearest to it, from which it takes its categories, weight and other columns.
    Each class must fit on one worker.

    Attributes
    ----------
    estimator_ : estimator
        The clustering of the last class.
    voting_ : str
        ``"soft"`` or ``"hard"``.

    Examples
    --------
    >>> from dimbal import ClusterCentroids
    >>> X = [[0.0], [1.0], [8.0], [9.0], [4.0], [5.0]]
    >>> y = [0, 0, 0, 0, 1, 1]
    >>> X_res, y_res = ClusterCentroids(random_state=0).fit_resample(X, y)
    >>> sorted(X_res[:2]), y_res
    ([[0.5], [8.5]], [0, 0, 1, 1])
    """

    _groups_by_class = True

    async def _fit(self, inputs: Inputs) -> tuple[Self, Table]:
        resolved, table = await super()._fit(inputs)
        self.voting_ = self.voting
        if self.voting == "auto":
            self.voting_ = "hard" if inputs.containers["X"].is_sparse else "soft"
        return replace(resolved, voting=self.voting_), table


class KMeansSMOTE(Resampler, sampling.KMeansSMOTE):
    """Oversample with SMOTE, within the clusters where the class is common.

    If a class has no such cluster, it gets no new rows and a warning says so.
    All rows must fit on one worker.

    Attributes
    ----------
    kmeans_estimator_ : estimator
        The fitted clustering.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from dimbal import KMeansSMOTE
    >>> X, y = make_blobs([180, 20], centers=[[0, 0], [9, 9]], random_state=0)
    >>> X_res, y_res = KMeansSMOTE(random_state=0).fit_resample(X, y)
    >>> np.bincount(y), np.bincount(y_res)
    (array([180,  20]), array([180, 180]))
    """


class SVMSMOTE(Resampler, sampling.SVMSMOTE):
    """Oversample with SMOTE, from the support vectors of an SVM.

    All rows must fit on one worker, and the SVM's time grows with about the square of their number.

    Attributes
    ----------
    svm_estimator_ : estimator
        The fitted SVM. Its classes are positions in the sorted labels.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import SVMSMOTE
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> X_res, y_res = SVMSMOTE(random_state=0).fit_resample(X, y)
    >>> np.bincount(y), np.bincount(y_res)
    (array([180,  20]), array([180, 180]))
    """
