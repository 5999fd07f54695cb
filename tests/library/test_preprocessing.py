import dask
import numpy as np
import pandas as pd
import pytest
from sklearn import impute, preprocessing

import dimbal
from tests.container_kinds import KINDS, arrays, blobs, contained, in_partitions

X, y = blobs()
X[::7, 1], X[:, 2], X[:, 3] = np.nan, 5.0, X[:, 3] + 1e6
FRAME = pd.DataFrame({"amount": [1.0, 3, 5, 7], "shop": ["b", "a", None, "b"], "n": [1, 2, 3, 4]})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("StandardScaler", {}),
        ("StandardScaler", {"with_mean": False}),
        ("MinMaxScaler", {"feature_range": (-1, 3)}),
        ("RobustScaler", {}),
        ("SimpleImputer", {}),
        ("SimpleImputer", {"strategy": "median"}),
        ("SimpleImputer", {"strategy": "constant", "fill_value": -1}),
    ],
)
def test_numbers_equal_scikit_learns(kind, name, options):
    given, _ = contained(kind, X, y)
    ours = getattr(dimbal, name)(**options)
    found = ours.fit_transform(given)
    expected = getattr(impute if "Imputer" in name else preprocessing, name)(**options).fit_transform(X)
    assert type(found) is type(given)
    np.testing.assert_allclose(*arrays(found), expected, atol=1e-8)
    if "Scaler" in name:
        np.testing.assert_allclose(*arrays(ours.inverse_transform(found)), X, atol=1e-8)


def test_columns_are_matched_by_name_and_the_others_pass_through():
    scaler = dimbal.MinMaxScaler(columns=["amount"]).fit(FRAME)
    found = scaler.transform(FRAME[["n", "shop", "amount"]].assign(extra=1))
    pd.testing.assert_frame_equal(found, FRAME.assign(amount=np.arange(4) / 3))
    with pytest.raises(dimbal.DataError, match="lacks column 'amount'"):
        scaler.transform(FRAME[["n", "shop"]])


@pytest.mark.parametrize("lazy", [False, True])
def test_text_is_encoded_and_an_unseen_level_is_all_zeros(lazy):
    def given(frame):
        return in_partitions(frame, [1, 1]) if lazy else frame

    encoder = dimbal.OneHotEncoder().fit(given(FRAME))
    [found] = dask.compute(encoder.transform(given(FRAME.replace("a", "new"))))
    assert list(found) == ["amount", "n", "shop_a", "shop_b", "shop_nan"]
    assert found.iloc[:, 2:].to_numpy().tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("drop", [None, "first"])
def test_encoding_equals_scikit_learns(kind, drop):
    codes = np.random.default_rng(0).integers(12, size=(len(y), 2))
    expected = preprocessing.OneHotEncoder(drop=drop).fit_transform(codes).toarray()
    found = dimbal.OneHotEncoder(drop=drop).fit_transform(contained(kind, codes, y)[0])
    np.testing.assert_array_equal(*arrays(found), expected)


def test_a_lazy_result_does_not_change_with_a_later_fit():
    scaler, (given, _) = dimbal.StandardScaler(), contained("dask-array", X, y)
    lazy = scaler.fit_transform(given)
    scaler.fit(X * 100)
    assert lazy[:, 0].std().compute() == pytest.approx(1)


@pytest.mark.parametrize("name", ["StandardScaler", "MinMaxScaler", "RobustScaler"])
def test_a_column_that_differs_only_by_rounding_is_constant(name):
    column = np.tile([[0.3], [0.1 + 0.2]], (50, 1))
    scaler = getattr(dimbal, name)().fit(column)
    for rows in (column, column.astype(np.float32)):
        np.testing.assert_allclose(scaler.transform(rows), 0, atol=1e-6)
