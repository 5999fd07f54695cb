"""The samplers that jobs use, with imbalanced-learn's interface."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import field
from typing import Any

import numpy as np
import scipy.sparse

from dimbal import sampling
from dimbal.containers.inputs import Inputs
from dimbal.containers.records import without_features
from dimbal.containers.resampled import Resampled, containers_in_memory
from dimbal.library.sampler_base import Resampler
from dimbal.library.sparse_smote import smote_on_sparse


class SMOTE(Resampler, sampling.SMOTE):
    """Oversample by adding rows between minority rows and their nearest neighbours.

    A new row lies at a random point on the line from a row to one of its neighbours in the same class.
    Distances are Euclidean, so scale the columns first. A text or category column takes the commonest
    level among the neighbours.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import SMOTE
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> X_res, y_res = SMOTE(random_state=0).fit_resample(X, y)
    >>> np.bincount(y), np.bincount(y_res)
    (array([180,  20]), array([180, 180]))
    >>> X_res, y_res = SMOTE(sampling_strategy=0.5, k_neighbors=3).fit_resample(X, y)
    >>> np.bincount(y_res)
    array([180,  90])
    """

    def _reads_features(self, inputs: Inputs) -> bool:
        X = inputs.containers["X"]
        stays_sparse = X.is_sparse and not inputs.is_dask and self.passthrough is None
        return not (stays_sparse and np.isfinite(X.given.tocsr().data).all())

    async def _fit_resample(self, inputs: Inputs) -> Resampled:
        if self._reads_features(inputs):
            return await super()._fit_resample(inputs)
        resolved, table = await self._fit(inputs)
        matrix = scipy.sparse.csr_array(inputs.containers["X"].given)
        X, origins = await smote_on_sparse(resolved, table, matrix, self._default_seed())
        return containers_in_memory(inputs, without_features(origins), X, keep_index=False)


class SMOTENC(Resampler, sampling.SMOTE):
    """Oversample with SMOTE, treating the chosen columns as categories whatever their type.

    Parameters
    ----------
    categorical_features : "auto", list or mask
        The categorical columns, by name, by position or as a boolean mask. Text and category columns
        always count as categorical, and ``"auto"`` adds no others.
    categorical_encoder : None
        Must be None, because categories are compared without being encoded.

    Examples
    --------
    >>> import pandas as pd
    >>> from dimbal import SMOTENC
    >>> X = pd.DataFrame({"amount": range(40), "shop": [10, 20] * 20})
    >>> y = [0] * 30 + [1] * 10
    >>> X_res, y_res = SMOTENC(["shop"], random_state=0).fit_resample(X, y)
    >>> len(X_res), sorted(set(X_res["shop"]))
    (60, [10, 20])
    """

    categorical_features: Any = field(default="auto", kw_only=False)
    categorical_encoder: None = None

    def _categorical_columns(self, inputs: Inputs) -> Sequence[Hashable]:
        automatic = isinstance(self.categorical_features, str) and self.categorical_features == "auto"
        return () if automatic else inputs.named(self.categorical_features)


class SMOTEN(Resampler, sampling.SMOTEN):
    """Oversample a table whose columns are all categories.

    Two levels are close when they have similar shares of each class. A new row takes the commonest level
    among a row and its neighbours.

    Parameters
    ----------
    categorical_encoder : None
        Must be None, because categories are compared without being encoded.

    Examples
    --------
    >>> import pandas as pd
    >>> from dimbal import SMOTEN
    >>> X = pd.DataFrame({"channel": ["shop"] * 25 + ["web"] * 15, "card": ["debit", "credit"] * 20})
    >>> y = [0] * 30 + [1] * 10
    >>> X_res, y_res = SMOTEN(random_state=0).fit_resample(X, y)
    >>> len(X_res), set(X_res["channel"][40:])
    (60, {'web'})
    """

    categorical_encoder: None = field(default=None, kw_only=False)

    def _categorical_columns(self, inputs: Inputs) -> Sequence[Hashable]:
        return inputs.columns


class BorderlineSMOTE(Resampler, sampling.BorderlineSMOTE):
    """Oversample with SMOTE, from only the rows on a border between classes.

    If a class has no such row, it gets no new rows and a warning says so.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import BorderlineSMOTE
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> X_res, y_res = BorderlineSMOTE(random_state=0).fit_resample(X, y)
    >>> np.bincount(y), np.bincount(y_res)
    (array([180,  20]), array([180, 180]))
    """


class ADASYN(Resampler, sampling.ADASYN):
    """Oversample with SMOTE, making most rows from those that other classes surround.

    A row's share of the new rows is proportional to its number of neighbours of other classes.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import ADASYN
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> X_res, y_res = ADASYN(random_state=0).fit_resample(X, y)
    >>> np.bincount(y), np.bincount(y_res)
    (array([180,  20]), array([180, 180]))
    """


class RandomOverSampler(Resampler, sampling.RandomOverSampler):
    """Oversample by repeating rows drawn at random.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import RandomOverSampler
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> X_res, y_res = RandomOverSampler(random_state=0).fit_resample(X, y)
    >>> np.bincount(y), np.bincount(y_res)
    (array([180,  20]), array([180, 180]))
    """

    def _reads_features(self, inputs: Inputs) -> bool:
        return self.shrinkage is not None


class NearMiss(Resampler, sampling.NearMiss):
    """Undersample by keeping the rows closest to the smallest class.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import NearMiss
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> X_res, y_res = NearMiss(version=1).fit_resample(X, y)
    >>> np.bincount(y), np.bincount(y_res)
    (array([180,  20]), array([20, 20]))
    """

    _groups_by_class = True


class RandomUnderSampler(Resampler, sampling.RandomUnderSampler):
    """Undersample by keeping rows drawn at random.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import RandomUnderSampler
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> X_res, y_res = RandomUnderSampler(sampling_strategy=0.5, random_state=0).fit_resample(X, y)
    >>> np.bincount(y), np.bincount(y_res)
    (array([180,  20]), array([40, 20]))
    """

    _groups_by_class = _keeps_index = True

    def _reads_features(self, inputs: Inputs) -> bool:
        return False


class TomekLinks(Resampler, sampling.TomekLinks):
    """Clean the border between classes by dropping rows in Tomek links.

    A Tomek link is a pair of rows of different classes, each of which is the other's nearest neighbour.

    Examples
    --------
    The rows at 7.0 and 7.5 form a link, and the one in the larger class is dropped.

    >>> from dimbal import TomekLinks
    >>> X = [[0.0], [1.0], [2.1], [3.3], [7.0], [7.5], [9.0]]
    >>> y = [0, 0, 0, 0, 0, 1, 1]
    >>> sampler = TomekLinks()
    >>> X_res, y_res = sampler.fit_resample(X, y)
    >>> sampler.sample_indices_
    array([0, 1, 2, 3, 5, 6])
    """


class EditedNearestNeighbours(Resampler, sampling.EditedNearestNeighbours):
    """Clean a class by dropping the rows whose nearest neighbours are of other classes.

    Examples
    --------
    The row at 7.0 has neighbours of class 1, so it is dropped.

    >>> from dimbal import EditedNearestNeighbours
    >>> X = [[0.0], [1.0], [2.1], [3.3], [7.0], [7.5], [9.0]]
    >>> y = [0, 0, 0, 0, 0, 1, 1]
    >>> sampler = EditedNearestNeighbours()
    >>> X_res, y_res = sampler.fit_resample(X, y)
    >>> sampler.sample_indices_
    array([0, 1, 2, 3, 5, 6])
    """

    _groups_by_class = True


class SMOTETomek(Resampler, sampling.SMOTETomek):
    """Oversample with SMOTE, then drop both rows of every Tomek link.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import SMOTE, SMOTETomek
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> X_res, y_res = SMOTETomek(smote=SMOTE(k_neighbors=3), random_state=0).fit_resample(X, y)
    >>> print(y.mean(), y_res.mean() >= 0.5)
    0.1 True
    """


class SMOTEENN(Resampler, sampling.SMOTEENN):
    """Oversample with SMOTE, then clean every class with edited nearest neighbours.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import SMOTE, SMOTEENN
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> X_res, y_res = SMOTEENN(smote=SMOTE(k_neighbors=3), random_state=0).fit_resample(X, y)
    >>> print(y.mean(), y_res.mean() >= 0.5)
    0.1 True
    """

    _groups_by_class = True
