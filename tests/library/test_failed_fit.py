"""A fit that fails leaves an estimator unfitted, whatever it had learnt before."""

import numpy as np
import pytest
from sklearn import linear_model, preprocessing
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import dimbal
from dimbal import make_pipeline
from tests.container_kinds import blobs

X, y = blobs()
INFINITE, ONE_CLASS = (np.where(X > 2, np.inf, X), y), (100 * X, 0 * y)
CASES = [
    (dimbal.LogisticRegression(), ONE_CLASS),
    (dimbal.SGDClassifier(), (X, y[1:])),
    (dimbal.TreeClassifier(), INFINITE),
    (dimbal.StandardScaler(), INFINITE),
    (dimbal.SimpleImputer(), INFINITE),
    (dimbal.OneHotEncoder(columns=[3]), (X[:, :2], y)),
    (make_pipeline(dimbal.StandardScaler(), dimbal.SMOTE(), dimbal.LogisticRegression()), ONE_CLASS),
    (make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()), ONE_CLASS),
    (make_pipeline(dimbal.SMOTE(), preprocessing.StandardScaler()), ONE_CLASS),
]


@pytest.mark.parametrize("was_fitted", [False, True])
@pytest.mark.parametrize(("estimator", "bad"), CASES)
def test_nothing_can_be_used_until_a_fit_succeeds(estimator, bad, was_fitted):
    estimator = clone(estimator).fit(X, y) if was_fitted else clone(estimator)
    with pytest.raises(ValueError):
        estimator.fit(*bad)
    with pytest.raises(NotFittedError):
        check_is_fitted(estimator)
    methods = [name for name in ("predict", "predict_proba", "transform") if hasattr(estimator, name)]
    for name in methods:
        with pytest.raises(NotFittedError):
            getattr(estimator, name)(X)
    assert not any(hasattr(estimator, name) for name in ("classes_", "coef_", "mean_", "n_features_in_"))
    assert len(getattr(estimator.fit(X, y), methods[0])(X)) == len(X)


def test_a_slice_of_a_pipeline_whose_fit_failed_is_unfitted():
    pipeline = make_pipeline(dimbal.SMOTE(), dimbal.StandardScaler(), dimbal.LogisticRegression()).fit(X, y)
    with pytest.raises(ValueError):
        pipeline.fit(*ONE_CLASS)
    with pytest.raises(NotFittedError):
        pipeline[1:].predict(X)


def test_a_sampler_forgets_the_origins_of_other_rows():
    sampler = dimbal.SMOTE()
    sampler.fit_resample(X, y)
    with pytest.raises(ValueError):
        sampler.fit_resample(*ONE_CLASS)
    with pytest.raises(NotFittedError):
        _ = sampler.origins_
    sampler.fit_resample(X, y)
    assert not hasattr(sampler.fit(X[::2], y[::2]), "sample_indices_")
