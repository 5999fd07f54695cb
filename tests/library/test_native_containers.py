"""Polars, Arrow and sparse input come back as they went in."""

import datetime as dt
from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from polars.testing import assert_frame_equal
from sklearn import config_context, linear_model, preprocessing
from sklearn.feature_extraction.text import TfidfVectorizer

import dimbal
from dimbal import SMOTE, make_pipeline
from tests.container_kinds import blobs, contained

X, y = blobs((120, 30), width=2)
POLARS = pl.DataFrame(
    {
        "a": [float("nan"), None, *X[2:, 0]],
        "b": pl.Series(X[:, 1], dtype=pl.Float32),
        "id": [None, *range(2**60, 2**60 + 149)],
        "count": pl.Series(np.arange(150), dtype=pl.UInt8),
        "shop": pl.Series(np.where(X[:, 0] > 0, "web", "till"), dtype=pl.Enum(["web", "app", "till"])),
        "town": pl.Series(["x", "y", None] * 50, dtype=pl.Categorical),
        "name": ["p", "q"] * 75,
        "price": [Decimal("1.25"), Decimal("3.50")] * 75,
        "day": [dt.date(2026, 1, 1 + i % 28) for i in range(150)],
        "time": [dt.datetime(2026, 1, 1, i % 24, tzinfo=dt.UTC) for i in range(150)],
        "tags": [[1], [2, 3]] * 75,
    }
)
KINDS = {
    "polars": (POLARS, pl.Series("fraud", y)),
    "table": (POLARS.to_arrow(), pa.chunked_array([y[:9], y[9:]])),
    "batch": (POLARS.to_arrow().combine_chunks().to_batches()[0], pa.array(y)),
}
SAMPLERS = [
    SMOTE(random_state=0, passthrough="id"),
    dimbal.SMOTEENN(random_state=0, passthrough="id"),
    dimbal.RandomOverSampler(random_state=0),
    dimbal.RandomUnderSampler(random_state=0),
    dimbal.NearMiss(passthrough="id"),
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sampler", SAMPLERS, ids=lambda one: type(one).__name__)
def test_samplers_keep_every_type_and_every_real_row(sampler, kind):
    given, labels = KINDS[kind]
    rows, new_labels = sampler.fit_resample(given, labels)
    assert (type(rows), type(new_labels), rows.schema) == (type(given), type(labels), given.schema)
    rows, origins = pl.DataFrame(rows), sampler.origins_
    is_real = ~origins["synthetic"].to_numpy()
    assert_frame_equal(rows.filter(is_real), POLARS[sampler.sample_indices_[is_real]], check_exact=True)
    assert_frame_equal(rows["id", "day", "tags"], POLARS["id", "day", "tags"][sampler.sample_indices_])
    np.testing.assert_array_equal(new_labels, y[sampler.sample_indices_])


def test_a_table_that_pandas_wrote_has_numbers_for_names_and_an_index_that_is_no_feature():
    ids = np.random.default_rng(0).permutation(150) * 1_000
    given, sampler = pa.Table.from_pandas(pd.DataFrame(X, ids)), SMOTE(random_state=0)
    found = sampler.fit_resample(given, y)[0].to_pandas()
    np.testing.assert_array_equal(found, sampler.fit_resample(X, y)[0])
    np.testing.assert_array_equal(found.index, ids[sampler.sample_indices_])


@pytest.mark.parametrize("kind", KINDS)
def test_splitters_transformers_and_history_keep_the_container(kind):
    given, labels = KINDS[kind]
    train, _, y_train, _, rows, _ = dimbal.train_test_split(given, labels, np.arange(150), stratify=labels)
    assert (type(train), type(y_train)) == (type(given), type(labels))
    assert_frame_equal(pl.DataFrame(train), POLARS[rows], check_exact=True)
    scaler = dimbal.StandardScaler(columns=["b"])
    history = dimbal.add_history(given, time="time", by="name", stats=["count"])
    for result in scaler.fit_transform(given), scaler.inverse_transform(given), history:
        assert type(result) is type(given)
        assert_frame_equal(pl.DataFrame(result)[POLARS.columns].drop("b"), POLARS.drop("b"), check_exact=True)
    assert pl.DataFrame(scaler.transform(given))["b"].std() == pytest.approx(1, abs=0.01)
    assert isinstance(scaler.set_output(transform="pandas").transform(given), pd.DataFrame)


@pytest.mark.parametrize("kind", ["dask-array", "dask-frame"])
@pytest.mark.parametrize("scaler", [dimbal.StandardScaler(), make_pipeline(preprocessing.StandardScaler())])
def test_pandas_output_of_dask_input_stays_lazy(scaler, kind):
    given = contained(kind, X, y)
    with config_context(transform_output="pandas"):
        result = scaler.fit_transform(*given)
    assert isinstance(result, dd.DataFrame)
    assert list(result.compute().columns) == ["x0", "x1"]
    np.testing.assert_allclose(result.compute(), preprocessing.scale(X))
    assert isinstance(scaler.fit_transform(da.from_array(X), y), da.Array)


def test_a_matrix_far_too_wide_to_be_dense_stays_sparse():
    wide = scipy.sparse.csr_array(
        scipy.sparse.random(20_000, 10**6, 1e-5, random_state=np.random.default_rng(0))
    )
    labels = np.arange(20_000) % 100 == 0
    train, _, y_train, _ = dimbal.train_test_split(wide, labels, stratify=labels, random_state=0)
    assert (type(train), train.shape) == (scipy.sparse.csr_array, (15_000, 1_000_000))
    for sampler in dimbal.RandomUnderSampler(), dimbal.RandomOverSampler(), SMOTE(sampling_strategy=0.1):
        rows, _ = sampler.fit_resample(train, y_train)
        is_real = ~sampler.origins_["synthetic"].to_numpy()
        assert (rows[is_real] != train[sampler.sample_indices_[is_real]]).nnz == 0
    model = make_pipeline(
        preprocessing.MaxAbsScaler(), SMOTE(), linear_model.Perceptron(max_iter=2, tol=None)
    )
    assert dimbal.cross_val_score(model, wide, labels, cv=2).shape == (2,)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_array])
def test_sparse_smote_gives_the_rows_of_dense_smote(kind, dtype):
    rng = np.random.default_rng(0)
    dense = (rng.integers(1, 4, (300, 30)) * (rng.random((300, 30)) < 0.1)).astype(dtype)  # with many ties
    dense[:, 0] += 10**6 * (np.arange(300) % 2)  # This would drown the others in a plain dot product.
    labels, sampler = rng.choice(3, 300, p=[0.7, 0.2, 0.1]), SMOTE(random_state=0)
    expected, neighbors = sampler.fit_resample(dense, labels)[0], sampler.origins_
    found, _ = sampler.fit_resample(kind(dense), labels)
    assert (type(found), found.dtype) == (kind, dtype)
    pd.testing.assert_frame_equal(sampler.origins_, neighbors)
    np.testing.assert_allclose(found.toarray(), expected, rtol=1e-6, atol=1e-6)


def test_a_pipeline_takes_raw_text():
    texts, labels = (
        ["pay the rent", "buy some milk", "rent a car"] * 10 + ["win cash now"] * 6,
        [0] * 30 + [1] * 6,
    )
    model = make_pipeline(TfidfVectorizer(), SMOTE(), dimbal.SGDClassifier(random_state=0)).fit(texts, labels)
    assert model.predict(["cash now", "milk"]).tolist() == [1, 0]
