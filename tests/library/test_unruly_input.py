"""Input and estimators that could give a wrong answer without a sound."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_ml.wrappers import ParallelPostFit
from sklearn import linear_model, pipeline, preprocessing
from sklearn import model_selection as peer

import dimbal
from dimbal import SMOTE, DataError, JobError, cross_val_score, make_pipeline
from tests.container_kinds import blobs, contained

X, y = blobs((300, 60))
LOGISTIC = linear_model.LogisticRegression()


def lazy_rows():
    rows = pd.DataFrame({"id": range(5_000), "card": np.arange(5_000) % 97})
    return dd.from_pandas(rows.assign(label=rows["id"] % 7 == 0), 8)


@pytest.mark.parametrize(
    "reorder",
    [
        lambda rows: rows.merge(dd.from_pandas(pd.DataFrame({"card": range(97)}), 4), on="card"),
        lambda rows: rows.sort_values("card"),
        lambda rows: rows.set_index("card"),
        lambda rows: rows.shuffle("card"),
    ],
)
def test_a_split_after_a_shuffle_neither_leaks_nor_misaligns(reorder):
    rows = reorder(lazy_rows())
    rows.compute()  # Dask may remember a plan that it has made.
    sides = dimbal.train_test_split(rows[["id"]], rows["label"], random_state=0)
    X_train, X_test, y_train, _ = (side.compute() for side in sides)
    assert sorted([*X_train["id"], *X_test["id"]]) == list(range(5_000))
    np.testing.assert_array_equal(y_train, X_train["id"] % 7 == 0)


def test_a_shuffle_that_cannot_be_repeated_is_refused():
    with pytest.raises(DataError, match="persist"):
        dimbal.train_test_split(lazy_rows().shuffle("card").to_dask_array())


def test_a_parquet_frame_can_be_stratified_by_its_own_column(tmp_path):
    dd.from_pandas(pd.DataFrame(X).add_prefix("x").assign(label=y), 6).to_parquet(tmp_path)
    rows = dd.read_parquet(tmp_path)
    assert dimbal.train_test_split(rows, stratify=rows["label"])[1]["label"].sum().compute() == 15


def test_a_pandas_target_in_another_order_than_a_dask_frame_is_refused():
    shuffled = pd.DataFrame(X).sample(frac=1, random_state=0)
    with pytest.raises(DataError, match="different indexes"):
        SMOTE().fit_resample(dd.from_pandas(shuffled, 3), pd.Series(y)[shuffled.index])


@pytest.mark.parametrize(
    ("estimator", "labels", "options"),
    [
        (LOGISTIC, y + 1, {"scoring": "average_precision"}),
        (LOGISTIC, y + 1, {"scoring": "recall"}),
        (peer.GridSearchCV(LOGISTIC, {"C": [1]}, scoring="recall", cv=2), y, {}),
        (linear_model.SGDClassifier(class_weight="balanced", random_state=0), y, {}),
        (pipeline.make_pipeline(LOGISTIC), y, {"params": {"logisticregression__sample_weight": 1 + 9.0 * y}}),
    ],
)
def test_dask_input_scores_as_in_scikit_learn(estimator, labels, options):
    found = cross_val_score(estimator, *contained("dask-array", X, labels), cv=2, **options)
    np.testing.assert_allclose(found, peer.cross_val_score(estimator, X, labels, cv=2, **options))


def test_parallel_post_fit_is_cross_validated():
    found = cross_val_score(ParallelPostFit(LOGISTIC), *contained("dask-array", X, y), cv=2)
    np.testing.assert_allclose(found, peer.cross_val_score(LOGISTIC, X, y, cv=2))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([("a", preprocessing.TargetEncoder())], "leak the target"),
        ([("a", make_pipeline(dimbal.StandardScaler(), SMOTE()))], "List its steps"),
    ],
)
def test_pipelines_that_would_mislead_are_refused(steps, message):
    with pytest.raises(JobError, match=message):
        dimbal.Pipeline([*steps, ("model", LOGISTIC)]).fit(*contained("dask-array", X, y))


def test_balanced_class_weights_count_the_row_weights():
    found, expected = (
        home.LogisticRegression(class_weight="balanced", tol=1e-6).fit(X, y, 1 + 5.0 * y)
        for home in (dimbal, linear_model)
    )
    np.testing.assert_allclose(found.intercept_, expected.intercept_, atol=1e-3)
    with pytest.raises(DataError, match="'sample_weight' has missing"):
        found.fit(X, y, np.where(y, np.nan, 1))


def test_text_that_starts_late_in_a_column_is_still_text():
    frame = pd.DataFrame({"x": 1.0, "code": pd.Series([None] * 10_000 + ["01", "02"], dtype=object)})
    assert dimbal.StandardScaler().fit_transform(frame)["code"].equals(frame["code"])


def test_noise_does_not_wrap_integers_round():
    frame = pd.DataFrame({"plain": y.astype(np.uint8), "nullable": pd.array(y, "UInt8")}) + (X[:, :1] > 1)
    found, _ = dimbal.RandomOverSampler(shrinkage=9, random_state=0).fit_resample(frame, y)
    assert found.dtypes.equals(frame.dtypes)
    assert 2 < found.max().max() < 20


def test_an_inner_smote_keeps_its_passthrough_and_callable():
    inner = SMOTE(passthrough=[0], sampling_strategy=lambda y: {1: 150}, random_state=0)
    X_res, y_res = dimbal.SMOTETomek(smote=inner).fit_resample(X, y)
    assert set(X_res[:, 0]) <= set(X[:, 0])
    assert 130 < y_res.sum() <= 150


def test_a_pickled_sampler_carries_no_rows():
    sampler = SMOTE()
    sampler.fit_resample(*contained("dask-array", X, y))
    assert len(pickle.dumps(sampler)) < 1_000


def test_scalers_follow_set_output_and_an_empty_choice_of_columns():
    assert list(dimbal.StandardScaler().set_output(transform="pandas").fit_transform(X)) == [
        "x0",
        "x1",
        "x2",
        "x3",
    ]
    np.testing.assert_array_equal(dimbal.StandardScaler(columns=[]).fit_transform(X), X)
