"""The cleaning samplers that work in several steps, with imbalanced-learn's interface."""

from dimbal import sampling
from dimbal.library.sampler_base import Resampler


class RepeatedEditedNearestNeighbours(Resampler, sampling.RepeatedEditedNearestNeighbours):
    """Clean a class with edited nearest neighbours, again and again until nothing changes.

    It also stops once a class is smaller than the minority was.

    Attributes
    ----------
    n_iter_ : int
        The number of rounds that were run.

    Examples
    --------
    The row at 7.0 goes first. The row at 5.1 then has a neighbour of class 1, and goes too.

    >>> from dimbal import RepeatedEditedNearestNeighbours
    >>> X = [[0.0], [0.4], [1.0], [5.1], [7.0], [7.5], [9.0]]
    >>> y = [0, 0, 0, 0, 0, 1, 1]
    >>> sampler = RepeatedEditedNearestNeighbours(n_neighbors=1)
    >>> X_res, y_res = sampler.fit_resample(X, y)
    >>> sampler.sample_indices_, sampler.n_iter_
    (array([0, 1, 2, 5, 6]), 3)
    """

    _groups_by_class = True


class AllKNN(Resampler, sampling.AllKNN):
    """Clean a class with edited nearest neighbours, looking at one more neighbour in each round.

    Examples
    --------
    >>> from dimbal import AllKNN
    >>> X = [[0.0], [0.4], [1.0], [5.1], [7.0], [7.5], [9.0]]
    >>> y = [0, 0, 0, 0, 0, 1, 1]
    >>> sampler = AllKNN(n_neighbors=2)
    >>> X_res, y_res = sampler.fit_resample(X, y)
    >>> sampler.sample_indices_
    array([0, 1, 2, 5, 6])
    """

    _groups_by_class = True


class NeighbourhoodCleaningRule(Resampler, sampling.NeighbourhoodCleaningRule):
    """Clean a class by dropping the rows that are outvoted, and those that outvote a minority row.

    Attributes
    ----------
    classes_to_clean_ : list
        The classes that lose the neighbours of outvoted minority rows.

    Examples
    --------
    The three neighbours of the minority row at 7.5 are dropped.

    >>> from dimbal import NeighbourhoodCleaningRule
    >>> X = [[0.0], [0.4], [1.0], [6.1], [7.0], [8.2], [7.5]]
    >>> y = [0, 0, 0, 0, 0, 0, 1]
    >>> sampler = NeighbourhoodCleaningRule()
    >>> X_res, y_res = sampler.fit_resample(X, y)
    >>> sampler.sample_indices_
    array([0, 1, 2, 6])
    """


class OneSidedSelection(Resampler, sampling.OneSidedSelection):
    """Undersample by keeping the rows that are nearer to the minority than to a few random seeds.

    The rows in Tomek links are then dropped.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import OneSidedSelection
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> X_res, y_res = OneSidedSelection(n_seeds_S=20, random_state=0).fit_resample(X, y)
    >>> print(np.sum(y_res == 0) < 120, np.sum(y_res == 1))
    True 20
    """

    _groups_by_class = True


class CondensedNearestNeighbour(Resampler, sampling.CondensedNearestNeighbour):
    """Undersample by keeping each row that the minority and the rows kept before it misclassify.

    The kept rows of a class must fit on one worker.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import CondensedNearestNeighbour
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> X_res, y_res = CondensedNearestNeighbour(random_state=0).fit_resample(X, y)
    >>> print(np.sum(y_res == 0) < 90, np.sum(y_res == 1))
    True 20
    """

    _groups_by_class = True
