import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dimbal.prepare.numbers import fit_scaling
from dimbal.prepare.options import PrepareOptions
from dimbal.prepare.preparation import Preparation
from dimbal.table.encoding import encode_block
from dimbal.table.layout import Layout
from tests.tables import finish, table_of

FRAME = pd.DataFrame(
    {
        "amount": [1.0, 3, np.nan, 8, 3, 3],
        "constant": 7.0,
        "empty": np.nan,
        "shop": ["b", "a", None, "b", "c", None],
    }
)
LAYOUT = Layout(["amount", "constant", "empty"], {"shop": pd.Index(["a", "b", "c"], dtype=object)})


def fitted(**options):
    table = table_of(LAYOUT.numbers(FRAME), np.zeros(6), 4, LAYOUT.codes(FRAME))
    return finish(Preparation.fit(table, LAYOUT, PrepareOptions(**options)))


def matrix(preparation, frame, layout=LAYOUT):
    return preparation.design.matrix(preparation.apply(encode_block(frame, layout)))


@pytest.mark.parametrize("scale", ["standard", "minmax", "robust", "none"])
def test_gaps_constant_and_empty_columns_give_finite_features(scale):
    found = matrix(fitted(scale=scale), FRAME)
    assert np.isfinite(found).all()
    assert not np.ptp(found[:, 1:3], axis=0).any()


def test_only_the_chosen_columns_are_scaled():
    found = matrix(fitted(scale="minmax", scale_columns=["amount"], impute="median"), FRAME)
    np.testing.assert_allclose(found[:3, :2], [[0, 7], [2 / 7, 7], [2 / 7, 7]])


def test_the_commonest_levels_get_columns_and_missing_is_a_level():
    assert matrix(fitted(max_levels=2), FRAME)[:, 3:].tolist() == [[1, 0], [0, 0], [0, 1]] * 2


def test_it_is_the_same_after_storing():
    preparation, new = fitted(max_levels=3, drop_first=True), FRAME.replace("a", "unseen")
    stored, layout = Preparation.from_json(json.loads(json.dumps(preparation.to_json(LAYOUT))))
    np.testing.assert_array_equal(matrix(stored, new, layout), matrix(preparation, new))


@given(st.integers(0, 999), st.integers(1, 400), st.integers(20, 200))
def test_robust_scaling_has_exact_quartiles_for_any_blocks(seed, n_rows, block_rows):
    rng = np.random.default_rng(seed)
    numbers = np.column_stack(
        [rng.standard_cauchy(n_rows), rng.integers(-2, 3, n_rows), rng.random(n_rows) + 1e9]
    )
    scaling = finish(fit_scaling(table_of(numbers, np.zeros(n_rows), block_rows), "robust", "mean"))
    lower, median, upper = np.quantile(numbers, [0.25, 0.5, 0.75], axis=0)
    np.testing.assert_allclose(scaling.centre, median, rtol=1e-14)
    np.testing.assert_allclose(scaling.spread, np.where(upper > lower, upper - lower, 1), rtol=1e-5)


def prepared(column, scale, new=None, **options):
    frame = pd.DataFrame({"x": column})
    layout = Layout(["x"], {}, frame.x.dtype.type)
    table = table_of(layout.numbers(frame), np.zeros(len(frame)))
    fitted = finish(Preparation.fit(table, layout, PrepareOptions(scale=scale, **options)))
    stored, _ = Preparation.from_json(json.loads(json.dumps(fitted.to_json(layout))))
    return matrix(stored, frame if new is None else pd.DataFrame({"x": new}), layout), stored.space.scale


@pytest.mark.parametrize("scale", ["standard", "minmax", "robust"])
@pytest.mark.parametrize(
    "values",
    [
        [0.3, 0.1 + 0.2],
        [-1e18, -1e18 - 256],
        np.float32([0.3, 0.30000004]),
        np.float32([0.3, 0.30000004]).astype(float),
        [0, 5e-324],
        [7.0, 7.0],
        [np.nan, np.nan],
    ],
)
def test_a_column_that_is_constant_but_for_rounding_counts_for_nothing(values, scale):
    found, weight_in_distances = prepared(np.tile(values, 100), scale, [*values, 0.3, 500])
    assert not found.any() and not weight_in_distances.any()


def test_a_flag_that_is_one_or_missing_stays_a_feature_when_gaps_are_zero():
    found, _ = prepared([1, np.nan, 1], "standard", impute="zero")
    assert found.ravel().tolist() == [0, -1, 0]


def test_quartiles_that_differ_by_rounding_do_not_set_the_scale():
    found, _ = prepared([*[0.3, 0.1 + 0.2] * 100, 5.3], "robust", [np.float32(0.3), 5.3])
    np.testing.assert_allclose(found.ravel(), [0, 5], atol=1e-6)


@pytest.mark.parametrize("scale", ["standard", "minmax", "robust"])
@pytest.mark.parametrize(
    ("offset", "step", "dtype"),
    [(1.7e9, 1, float), (1e9, 1e-4, float), (0, 1e-40, float), (1e7, 1, np.float32), (100, 1e-3, np.float32)],
)
def test_a_small_real_spread_is_scaled_like_any_other(offset, step, dtype, scale):
    steps = np.arange(200.0) % 3
    found, _ = prepared((offset + step * steps).astype(dtype), scale)
    np.testing.assert_allclose(found, prepared(steps, scale)[0], atol=0.02)
