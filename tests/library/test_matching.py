"""Columns are matched by name, and rows with their own labels and weights."""

import datetime as dt
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import linear_model, preprocessing
from sklearn.metrics import roc_auc_score

import dimbal
from dimbal import SMOTE, DataError, JobError, cross_val_score, make_pipeline
from dimbal.containers.arrow import from_arrow
from tests.container_kinds import blobs, in_partitions

X, y = blobs((400, 80), width=3)
NUMBERS = pd.DataFrame(X * [1, -5, 30], columns=list("abc"))
FRAME = NUMBERS.assign(shop=np.where(X[:, 0] > 0.5, "web", "till"))
KINDS = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}
ARROW_KINDS = pytest.mark.parametrize("kind", [KINDS["polars"], KINDS["arrow"]], ids=["polars", "arrow"])


def backwards(frame):
    return frame.iloc[:, ::-1]


@pytest.mark.parametrize(("fitted_on", "given"), list(product(KINDS, KINDS)))
@pytest.mark.parametrize(
    ("steps", "frame"),
    [
        ([dimbal.LogisticRegression()], FRAME),
        ([dimbal.StandardScaler(), dimbal.OneHotEncoder(), dimbal.LogisticRegression()], FRAME),
        ([SMOTE(random_state=0), linear_model.LogisticRegression()], NUMBERS),
        ([preprocessing.FunctionTransformer(np.asarray), linear_model.LogisticRegression()], NUMBERS),
    ],
)
def test_reversed_columns_score_the_same(steps, frame, fitted_on, given):
    model = make_pipeline(*steps) if len(steps) > 1 else steps[0]
    expected = model.fit(frame, y).predict_proba(frame)
    found = model.fit(KINDS[fitted_on](frame), y).predict_proba(KINDS[given](backwards(frame)))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@ARROW_KINDS
@pytest.mark.parametrize(
    "transformer", [dimbal.RobustScaler(), dimbal.SimpleImputer(), dimbal.OneHotEncoder()]
)
def test_transformers_keep_the_names(kind, transformer):
    expected = transformer.fit_transform(FRAME)
    found = transformer.fit(kind(FRAME)).transform(kind(backwards(FRAME)))
    assert type(found) is type(kind(FRAME))
    pd.testing.assert_frame_equal(found.to_pandas(), expected)
    with pytest.raises(DataError, match="lacks column 'b'"):
        transformer.transform(kind(FRAME.rename(columns={"b": "z"})))


@pytest.mark.parametrize(
    "X_val", [*(kind(backwards(NUMBERS)) for kind in KINDS.values()), NUMBERS.to_numpy()]
)
def test_validation_rows_are_matched_as_in_predict(X_val):
    model = dimbal.SGDClassifier(random_state=0)
    expected = model.fit(NUMBERS, y, X_val=NUMBERS, y_val=y).history_
    assert (
        model.fit(pl.from_pandas(NUMBERS), pl.Series(y), X_val=X_val, y_val=pa.array(y)).history_ == expected
    )


@ARROW_KINDS
def test_a_sampler_takes_names_and_keeps_long_ids_beside_gaps(kind):
    ids = pd.array([None, *range(2**60, 2**60 + len(y) - 1)], "int64[pyarrow]")
    frame = FRAME.assign(id=ids, till=y * 10 + np.arange(len(y)) % 2 * 100)
    sampler = dimbal.SMOTENC(["till"], passthrough=["id"], random_state=0)
    found, expected = (sampler.fit_resample(rows, y)[0] for rows in (kind(frame), frame))
    pd.testing.assert_frame_equal(from_arrow(found).astype({"till": "int64"}), expected, check_exact=True)


@ARROW_KINDS
def test_splitters_take_times_and_groups(kind):
    times = pd.date_range("2026-01-01", periods=len(y), freq="h", tz="Asia/Tokyo")[::-1]
    frame = FRAME.assign(time=times, day=times.date, card=pd.Categorical(np.arange(len(y)) % 31).astype(str))
    window = {"test": "2d", "end": dt.date(2026, 1, 15)}
    for splitter, groups in [
        (dimbal.TimeSplit(2, time="time", **window), None),
        (dimbal.TimeSplit(2, time="day", **window), None),
        (dimbal.TimeSplit(2, **window), "time"),
        (dimbal.GroupKFold(2), "card"),
    ]:
        found, expected = (
            list(splitter.split(rows, y, groups and rows[groups])) for rows in (kind(frame), frame)
        )
        np.testing.assert_equal(found, expected)


def test_columns_named_by_numbers_are_matched_by_name():
    frame = pd.DataFrame(NUMBERS.to_numpy())
    model = dimbal.LogisticRegression().fit(frame, y)
    for same in (backwards(frame), NUMBERS, NUMBERS.to_numpy()):
        np.testing.assert_allclose(model.predict_proba(same), model.predict_proba(frame))
    with pytest.raises(DataError, match="lacks column 0"):
        model.predict(frame.set_axis([1, 2, 3], axis=1))
    with pytest.raises(DataError, match="more than one column 1"):
        model.predict(frame[[0, 1, 1, 2]])


def test_a_number_that_could_be_a_name_or_a_position_is_refused():
    with pytest.raises(JobError, match="name of one column of X and the position of another"):
        SMOTE(passthrough=[1]).fit_resample(NUMBERS.set_axis([1, 2, 3], axis=1), y)


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
def test_the_order_of_chosen_columns_does_not_move_them(kind):
    scaler = dimbal.StandardScaler(columns=[2, 1, 0]).fit(kind(X))
    np.testing.assert_allclose(scaler.transform(X), preprocessing.scale(X))


def test_categories_are_matched_by_value_whatever_their_order():
    one, other = (FRAME.astype({"shop": pd.CategoricalDtype(o)}) for o in (["web", "till"], ["till", "web"]))
    model = dimbal.LogisticRegression().fit(in_partitions(one, [100]), y)
    np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(FRAME))


@pytest.mark.parametrize(
    "call",
    [
        lambda X, other: SMOTE().fit_resample(X, other),
        lambda X, other: dimbal.LogisticRegression().fit(X, y, sample_weight=other),
        lambda X, other: make_pipeline(linear_model.LogisticRegression()).fit(X, other),
        lambda X, other: cross_val_score(dimbal.LogisticRegression(), X, other),
        lambda X, other: dimbal.train_test_split(X, other),
        lambda X, other: list(dimbal.GroupKFold(2).split(X, groups=other)),
    ],
)
def test_a_frame_that_was_sorted_alone_is_refused(call):
    with pytest.raises(DataError, match="same index in different orders"):
        call(NUMBERS.sort_values("a"), pd.Series(y))


def test_an_index_that_was_made_afresh_means_by_position():
    shuffled = NUMBERS.assign(label=y).sample(frac=1, random_state=0)
    rows, labels = shuffled.drop(columns="label"), shuffled["label"]
    for given in [(rows.reset_index(drop=True), labels), (rows[:400], labels[:400].reset_index(drop=True))]:
        assert dimbal.LogisticRegression().fit(*given).score(*given) > 0.85


def test_labels_that_are_numbers_in_one_partition_and_text_in_another_are_refused():
    labels = pd.Series([*y[:200].tolist(), *np.where(y[200:], "fraud", "ok").tolist()])
    with pytest.raises(DataError, match="mixes numbers and text"):
        dimbal.LogisticRegression().fit(X, in_partitions(labels, [200]))


def test_folds_may_be_masks():
    train = np.arange(len(y)) % 3 > 0
    found, expected = (
        cross_val_score(dimbal.LogisticRegression(), X, y, cv=[fold], scoring="neg_log_loss")
        for fold in [(train, ~train), (np.flatnonzero(train), np.flatnonzero(~train))]
    )
    assert found == expected


def test_groups_that_the_folds_would_ignore_are_refused():
    with pytest.raises(JobError, match="StratifiedGroupKFold"):
        cross_val_score(dimbal.LogisticRegression(), X, y, groups=np.arange(len(y)) % 9, cv=3)
    with pytest.warns(UserWarning, match="KFold ignores `groups`"):  # as scikit-learn's does
        next(dimbal.KFold().split(X, y, np.arange(len(y)) % 9))


def test_the_scale_of_the_weights_makes_no_difference_to_boosting():
    model = dimbal.BoostedClassifier(n_estimators=5, random_state=0)
    small, large = (model.fit(X, y, (1.0 + y) * scale).predict_proba(X) for scale in (2**-12, 2**12))
    np.testing.assert_allclose(small, large)
    assert roc_auc_score(y, small[:, 1]) > 0.85


@pytest.mark.parametrize(
    ("weights", "message"), [(0 * y, "zero"), (1 - y, "zero"), (1 - 2 * y, "negative"), (X**2, "columns")]
)
def test_weights_that_cannot_be_trained_on_are_refused(weights, message):
    with pytest.raises(DataError, match=f"sample_weight .*{message}"):
        dimbal.LogisticRegression().fit(X, y, weights)


def test_weights_may_be_a_frame_of_one_column():
    model = dimbal.LogisticRegression()
    np.testing.assert_array_equal(model.fit(X, y, pd.DataFrame(1 + y)).coef_, model.fit(X, y, 1 + y).coef_)
