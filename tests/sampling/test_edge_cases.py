import tracemalloc
from collections import Counter
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dimbal
from dimbal import SMOTE, DataError, JobError, NearMiss
from tests.container_kinds import blobs, in_partitions, sorted_rows

T = pd.DataFrame({"x": np.random.default_rng(0).normal(size=26)})
y = pd.Series([0] * 20 + [1] * 6, name="label")


def resampled(sampler, frame, lazy):
    """The rows and their origins, by way of pandas or of Dask."""
    given = (in_partitions(frame, [9, 9, 22]), in_partitions(y, [13])) if lazy else (frame, y)
    X_res, _, origins = dask.compute(*sampler.fit_resample(*given), sampler.origins_)
    return X_res, origins


either = pytest.mark.parametrize("lazy", [False, True])


@pytest.mark.parametrize(
    "sampler", [SMOTE(random_state=0), NearMiss(), dimbal.RandomUnderSampler(random_state=0)]
)
def test_partitions_without_the_minority_or_without_rows_change_nothing(sampler):
    frame = in_partitions(T.assign(label=y), [9, 9, 22])
    found = sorted_rows(*sampler.fit_resample(frame[["x"]], frame["label"]))
    np.testing.assert_array_equal(found, sorted_rows(*sampler.fit_resample(T, y)))


@either
def test_real_rows_keep_their_gaps_and_a_new_row_has_its_parents(lazy):
    frame = T.assign(z=T["x"].mask(T.index.isin([3, 22])))
    X_res, origins = resampled(SMOTE(sampling_strategy={1: 200}, random_state=0), frame, lazy)
    real = ~origins["synthetic"]
    np.testing.assert_array_equal(X_res[real], frame.iloc[origins["row"][real]])
    assert X_res["z"].isna().equals(origins["row"].isin([3, 22]))


@either
def test_types_are_kept_and_whole_numbers_are_rounded(lazy):
    half = np.arange(26) % 2
    frame = T.assign(
        count=pd.array(np.where(half, 11, 10), "Int64"),
        flag=half.astype(bool),
        maybe=pd.array([None, *half[1:]], "boolean"),
        amount=[Decimal(i) / 4 for i in range(26)],
        exact=pd.array([Decimal(i).scaleb(-2) for i in range(26)], pd.ArrowDtype(pa.decimal128(9, 2))),
        shop=pd.Categorical(list("ab") * 13, categories=list("bac")),
    )
    X_res, origins = resampled(SMOTE(sampling_strategy={1: 4000}, random_state=0), frame, lazy)
    new = X_res[origins["synthetic"]]
    assert X_res.dtypes.equals(frame.dtypes)
    assert abs(new["flag"].mean() - 0.5) < 0.05
    assert abs(new["count"].mean() - 10.5) < 0.05
    assert {type(amount) for amount in new["amount"]} == {Decimal}
    assert new["exact"].astype(float).between(0.2, 0.25).all()


@either
def test_ids_and_times_are_carried_but_not_measured(lazy):
    frame = T.assign(id=2**60 + np.arange(26), at=pd.date_range("2027-01-01", periods=26, tz="Asia/Tokyo"))
    X_res, origins = resampled(SMOTE(random_state=0, passthrough=["id"]), frame, lazy)
    assert X_res["x"].equals(resampled(SMOTE(random_state=0), T, lazy)[0]["x"])
    assert X_res[["id", "at"]].equals(frame[["id", "at"]].iloc[origins["row"]].reset_index(drop=True))


@either
@pytest.mark.parametrize("columns", [["x", "shop"], ["shop"]])
def test_new_rows_have_only_levels_seen_in_their_class(lazy, columns):
    frame = T.assign(shop=list("abcd") * 5 + list("xyxyzx"))[columns]
    X_res, origins = resampled(SMOTE(random_state=0), frame, lazy)
    assert set(X_res["shop"][origins["synthetic"]]) <= set("xyz")
    assert len(X_res) == 40


def test_memory_does_not_grow_with_the_levels():
    X, labels = blobs((3_000, 2_000), width=2)

    def peak(n_levels):
        frame = pd.DataFrame(X).assign(shop=pd.Categorical(np.arange(len(X)) % n_levels))
        tracemalloc.start()
        SMOTE(sampling_strategy={1: 52_000}).fit_resample(frame, labels)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)  # compiles
    assert peak(2_000) < 1.5 * peak(2)


@pytest.mark.parametrize(
    ("n", "message"), [(25, "6 or more rows of class 1.*are 5.*Lower k"), (21, "is 1"), (20, "1 class")]
)
def test_too_few_minority_rows(n, message):
    with pytest.raises(DataError, match=message):
        SMOTE().fit_resample(T[:n], y[:n])


def test_identical_rows_are_not_their_own_neighbours():
    _, origins = resampled(SMOTE(sampling_strategy={1: 200}, random_state=0), T.mask(y == 1, 1.0), False)
    assert (origins["row"] != origins["neighbor"]).all()


def test_a_ratio_is_exact():
    assert Counter(SMOTE(sampling_strategy=0.29).fit_resample(*blobs((100, 6)))[1]) == {0: 100, 1: 29}


@pytest.mark.parametrize(
    ("sampler", "error", "message"),
    [
        (SMOTE(sampling_strategy=2.0), JobError, "minority / majority"),
        (SMOTE(sampling_strategy="minorty"), JobError, "Did you mean 'minority'"),
        (SMOTE(sampling_strategy=0.1), DataError, "already has more"),
        (SMOTE(sampling_strategy={7: 30}), DataError, "class 7, which is absent"),
        (SMOTE(k_neighbors=0), JobError, "k_neighbors=0"),
        (SMOTE(passthrough=["X"]), JobError, "Did you mean 'x'"),
        (NearMiss(version=4), JobError, "1, 2 or 3"),
    ],
)
def test_bad_parameters_are_named(sampler, error, message):
    with pytest.raises(error, match=message):
        sampler.fit_resample(T, y)


def test_a_short_shortlist_is_reported():
    apart = T.assign(x=T["x"] + 100 * y)
    with pytest.warns(UserWarning, match="asked for 6 .* delivers 3.*n_neighbors_ver3"):
        assert Counter(NearMiss(version=3).fit_resample(apart, y)[1]) == {0: 3, 1: 6}


def test_nearmiss_2_holds_no_distance_matrix():
    X, labels = blobs((100_000, 2_000), width=3)
    NearMiss(version=2).fit_resample(X[:9_000], labels[:9_000])  # compiles
    tracemalloc.start()
    NearMiss(version=2).fit_resample(X, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 2_000 * 8 / 20


def test_rows_without_a_label_are_left_out_and_counted():
    with pytest.warns(UserWarning, match="2 rows have no label"):
        _, y_res = SMOTE().fit_resample(T, y.map({0: "No", 1: "Yes"}).mask(y.index < 2))
    assert Counter(y_res) == {"No": 18, "Yes": 18}


def test_infinite_values_are_reported_by_column():
    with pytest.raises(DataError, match="Infinite values in column 'x'"):
        SMOTE().fit_resample(T.mask(y.index.to_series() == 2, np.inf), y)


def test_dask_inputs_that_do_not_belong_together_are_refused():
    with pytest.raises(DataError, match="X has 26, y has 25"):
        SMOTE().fit_resample(in_partitions(T, [9]), in_partitions(y[1:], [4]))
    with pytest.raises(DataError, match="different indexes"):
        SMOTE().fit_resample(in_partitions(T, [9]), in_partitions(y[::-1], [4]))


def test_columns_of_one_parquet_frame_stay_lined_up(tmp_path):
    X, labels = blobs((900, 100), width=6)
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(label=labels)
    dd.from_pandas(frame, npartitions=20).to_parquet(tmp_path, write_index=False)
    lake = dd.read_parquet(tmp_path)
    lake = lake[lake["a"] > -1]
    found = NearMiss().fit_resample(lake[list("bcdef")], lake["label"])
    kept = frame[frame["a"] > -1]
    np.testing.assert_array_equal(
        sorted_rows(*found), sorted_rows(*NearMiss().fit_resample(kept[list("bcdef")], kept["label"]))
    )
