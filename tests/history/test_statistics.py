import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from dimbal import add_history
from dimbal.engine import run
from dimbal.history.features import features_in_memory
from tests.history.reference import DELAY, WINDOWS, brute_force, random_rows, recipe_of

seeds = st.integers(0, 2**32)


def features(frame, recipe=None):
    return run(features_in_memory(recipe or recipe_of("card"), frame))


def assert_identical(one, other):
    pd.testing.assert_frame_equal(one.reset_index(drop=True), other.reset_index(drop=True), check_exact=True)


@given(seeds, st.integers(1, 120), st.sampled_from([["card"], ["card", "shop"]]), st.sampled_from([1, 0.1]))
def test_every_statistic_agrees_with_brute_force(seed, n_rows, by, unit):
    frame = random_rows(seed, n_rows, is_sorted=seed % 2)
    frame["time"] *= unit
    expected = brute_force(frame, by)
    pd.testing.assert_frame_equal(
        features(frame, recipe_of(by)), expected, check_like=True, check_dtype=False, rtol=1e-9, atol=1e-9
    )


@given(seeds, st.integers(0, 120))
def test_later_rows_and_young_labels_change_nothing(seed, now):
    frame = random_rows(seed, 400)
    changed, other = frame.copy(), random_rows(seed + 1, 400)
    is_later = frame["time"] > now
    changed.loc[is_later] = other.assign(time=now + 1 + other["time"].abs())
    changed.loc[frame["time"] > now - DELAY, "fraud"] = other["fraud"]
    assert_identical(features(changed)[~is_later], features(frame)[~is_later])
    assert not features(changed).equals(features(frame))


@given(seeds, st.sampled_from([1, 0.1]))
def test_rows_beyond_the_lookback_leave_no_trace(seed, unit):
    frame, recipe = random_rows(seed, 600, span=200 / unit), recipe_of("card")
    frame["time"] *= unit
    assert recipe.lookback == max(WINDOWS) + DELAY
    is_old, is_new = frame["time"] <= 60 - recipe.lookback, frame["time"] >= 60
    frame.loc[is_old, "amount"] *= 1e15
    assert_identical(features(frame)[is_new], features(frame[~is_old])[is_new[~is_old].to_numpy()])


def test_deviations_are_accurate_beside_a_large_mean():
    frame = random_rows(0, 100, n_cards=1)
    shifted = frame.assign(amount=frame["amount"].round() + 1e9)
    expected = brute_force(shifted, ["card"])["card_amount_zscore_40"]
    np.testing.assert_allclose(features(shifted)["card_amount_zscore_40"], expected, rtol=1e-5, atol=1e-6)


@given(seeds)
def test_times_that_are_close_beside_their_span_are_sorted(seed):
    frame = random_rows(seed, 60)
    frame.loc[0, "time"] = -(10**15)
    expected = brute_force(frame, ["card"])
    pd.testing.assert_frame_equal(features(frame), expected, check_like=True, check_dtype=False)


def test_the_handbooks_twelve_columns(datasets):
    rows = pd.read_parquet(datasets / "handbook_raw")
    rows = add_history(rows, time="TX_DATETIME", by="CUSTOMER_ID", of="TX_AMOUNT", stats=["count", "mean"])
    labels = {"target": "TX_FRAUD", "label_delay": "7d", "stats": ["labelled", "positive_rate"]}
    rows = add_history(rows, time="TX_DATETIME", by="TERMINAL_ID", **labels)
    is_tied = rows.duplicated(["CUSTOMER_ID", "TX_DATETIME"], keep=False)
    book = pd.read_parquet(datasets / "handbook").set_index("TRANSACTION_ID")
    rows = rows.assign(is_tied=is_tied).set_index("TRANSACTION_ID").loc[book.index]
    for days in 1, 7, 30:
        for ours, theirs in {
            "CUSTOMER_ID_count": "CUSTOMER_ID_NB_TX",
            "CUSTOMER_ID_TX_AMOUNT_mean": "CUSTOMER_ID_AVG_AMOUNT",
            "TERMINAL_ID_labelled": "TERMINAL_ID_NB_TX",
            "TERMINAL_ID_positive_rate": "TERMINAL_ID_RISK",
        }.items():
            differs = ~np.isclose(rows[f"{ours}_{days}d"], book[f"{theirs}_{days}DAY_WINDOW"], rtol=1e-6)
            assert differs.sum() <= 6 * ours.startswith("CUSTOMER") and rows["is_tied"][differs].all()
