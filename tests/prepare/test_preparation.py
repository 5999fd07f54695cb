import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dimbal.prepare.numbers import fit_scaling
from dimbal.prepare.options import PrepareOptions
from dimbal.prepare.preparation import Preparation
from dimbal.table.layout import Layout
from dimbal.table.survey import encode_block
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
    return preparation.design.matrix(preparation.apply(encode_block(frame, None, 0, layout, (), {})))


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
