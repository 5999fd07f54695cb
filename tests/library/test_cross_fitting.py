"""A target encoder must never show a row its own label."""

import numpy as np
import pandas as pd
import pytest
from sklearn import pipeline as peer
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler, TargetEncoder

import dimbal
from dimbal import JobError, make_pipeline
from tests.container_kinds import arrays, in_partitions

_rng = np.random.default_rng(0)
NOISE = pd.DataFrame({"shop": _rng.integers(600, size=2_000)})
y = pd.Series(_rng.random(2_000) < 0.2)


class LeaveOneOut(BaseEstimator):
    """A user's own encoder: how many other rows of the shop are positive."""

    def fit(self, X, y):
        self.positives_ = y.groupby(X["shop"]).sum()
        return self

    def transform(self, X):
        return X["shop"].map(self.positives_).to_frame()

    def fit_transform(self, X, y):
        return self.fit(X, y).transform(X).sub(y, axis=0)


class Totals(LeaveOneOut):
    def fit_transform(self, X, y):
        return self.fit(X, y).transform(X)


class Renamed(TargetEncoder):
    pass


def in_columns(step):
    return make_column_transformer((step, ["shop"]))


ENCODERS = pytest.mark.parametrize("encoder", [TargetEncoder, Renamed, LeaveOneOut])
NESTINGS = pytest.mark.parametrize(
    "nest",
    [
        lambda step: step,
        make_pipeline,
        lambda step: make_pipeline(make_pipeline(step), dimbal.StandardScaler()),
        lambda step: peer.make_pipeline(make_pipeline(step)),
        lambda step: in_columns(make_pipeline(step)),
        lambda step: peer.make_union(in_columns(step)),
    ],
)


@ENCODERS
@NESTINGS
def test_fit_transform_learns_nothing_from_noise(encoder, nest):
    pipeline = make_pipeline(nest(encoder()))
    assert roc_auc_score(y, np.ravel(pipeline.fit_transform(NOISE, y))) == pytest.approx(0.5, abs=0.06)
    assert roc_auc_score(y, np.ravel(pipeline.transform(NOISE))) > 0.8


@ENCODERS
@NESTINGS
def test_dask_input_is_refused_however_the_encoder_is_nested(encoder, nest):
    rows = in_partitions(NOISE, [700]), in_partitions(y, [700])
    with pytest.raises(JobError, match="leak the target"):
        make_pipeline(nest(encoder())).fit_transform(*rows)
    with pytest.raises(JobError, match="leak the target"):
        make_pipeline(nest(encoder()), dimbal.LogisticRegression()).fit(*rows)


def test_a_users_own_fit_transform_runs_on_dask_input_if_it_equals_transform(client):
    found = make_pipeline(Totals()).fit_transform(in_partitions(NOISE, [700]), in_partitions(y, [700]))
    np.testing.assert_array_equal(*arrays(found, Totals().fit_transform(NOISE, y)))


@ENCODERS
def test_an_encoder_cross_fits_before_a_sampler_and_is_refused_after_one(encoder):
    sampler = dimbal.RandomUnderSampler(random_state=0)
    found = make_pipeline(encoder(), sampler, dimbal.StandardScaler()).fit_transform(NOISE, y)
    assert roc_auc_score(y, np.ravel(found)) == pytest.approx(0.5, abs=0.06)
    with pytest.raises(JobError, match="before the sampler"):
        make_pipeline(sampler, encoder()).fit_transform(NOISE, y)


def test_fit_transform_gives_the_weights_to_the_last_step():
    scaling = make_pipeline(StandardScaler())
    scaling.fit_transform(NOISE, y, sample_weight=1.0 * y)
    assert scaling[-1].mean_ == pytest.approx([NOISE["shop"][y].mean()])
