"""A dict of one row gives what a frame of that row gives: the same codes, scores and errors."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from dimbal import load
from dimbal.errors import DataError
from dimbal.table.levels import LevelFinder, levels_of
from tests.export.saved import FORMAT1

LEVELS = [
    ["web", "caf\N{LATIN SMALL LETTER E WITH ACUTE}", "a  ", None],
    ["007", "7", "12", "1.5"],
    ["742", "5411", "0", "1", "0.1", "9007199254740993"],
    ["true", "false"],
    ["True", "False", None],
    ["EU", "NA"],
    ["NA", "null", "a", "a "],
]
VALUES = [
    *("web", " web", "WEB", "cafe\N{COMBINING ACUTE ACCENT}", "a", "a ", " a", "", "NA", "None", "new"),
    *("7", "007", "07", "742.0", "TRUE", "yes", "1"),
    *(7, 12, 742, 742.0, 1.5, 0.1, 0, 1.0, -3, 2**53 + 1, 10**30, np.inf, True, False, None, np.nan),
    *(np.int64(742), np.int32(7), np.float64(1.5), np.float32(0.1), np.True_),
]
ROW = {"amount": 12.5, "visits": 3, "risk": None, "channel": "web", "shop": "bar", "note": ["ignored"]}


def outcome(function, *args):
    try:
        return np.ravel(function(*args)).tolist()
    except DataError as error:
        return str(error)


@pytest.mark.parametrize("levels", LEVELS, ids=str)
def test_one_value_gets_the_code_that_its_column_would(levels):
    finder = LevelFinder(levels_of(levels))
    for value in VALUES:
        assert outcome(finder.code, value, "c") == outcome(finder.codes, pd.Series([value], name="c")), value


@pytest.mark.parametrize("kind", ["nightly", "boosted", "tree"])
def test_a_dict_scores_as_a_frame(kind):
    model, rows = load(FORMAT1 / kind), pd.read_parquet(FORMAT1 / "rows.parquet")[:60]
    dicts = rows.to_dict("records")
    np.testing.assert_allclose(
        np.vstack([*map(model.predict_proba, dicts)]), model.predict_proba(rows), 1e-12
    )
    np.testing.assert_array_equal(np.hstack([*map(model.predict, dicts)]), model.predict(rows))


@pytest.mark.parametrize("amount", [7, True, None, "12.5", "a lot", Decimal("1.5"), np.inf, 1e31, pd.NA])
def test_an_unusual_number_is_treated_as_in_a_frame(amount):
    model, row = load(FORMAT1 / "nightly"), ROW | {"amount": amount}
    assert outcome(model.predict_proba, row) == outcome(model.predict_proba, pd.DataFrame([row]))


def test_a_misspelt_key_is_not_a_gap():
    row = {name.replace("risk", "Risk"): value for name, value in ROW.items()}
    with pytest.raises(DataError, match=r"needs column 'risk'.*'Risk'"):
        load(FORMAT1 / "nightly").predict_proba(row)
