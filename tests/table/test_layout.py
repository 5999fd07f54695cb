"""Matching values to levels."""

import pandas as pd

from dimbal.table.layout import Layout
from dimbal.table.levels import MISSING, UNKNOWN


def test_long_whole_numbers_stay_apart_beside_a_float_level():
    layout = Layout([], {"shop": pd.Index([7.0, 2**53, 2**53 + 1], dtype=object)})
    assert layout.codes(pd.DataFrame({"shop": [7.0, 8.0, None]})).ravel().tolist() == [1, UNKNOWN, MISSING]
    assert layout.codes(pd.DataFrame({"shop": [2**53 + 1, 2**53]})).ravel().tolist() == [3, 2]
