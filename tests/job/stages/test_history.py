"""Jobs with [[history]] tables, and `dimbal features`."""

import json

import numpy as np
import pandas as pd
import pytest

import dimbal
from dimbal import events
from dimbal.job.config.loading import load_job
from tests.lake import TABLES, WINDOWS, between, command, day, job_keys, raw_rows, trained, write_lake

ROWS = raw_rows()
LONG = [{"by": "shop", "windows": [*WINDOWS, "8d"]}]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return write_lake(ROWS, tmp_path_factory.mktemp("lake"))


@pytest.fixture
def plan(tmp_path):
    """What --dry-run prints."""
    return lambda keys, exit_code=0: (
        command("submit", keys, tmp_path, "--dry-run", exit_code=exit_code).output
    )


def features_of(keys, folder):
    command("features", keys, folder, folder / "out", "--overwrite")
    return pd.read_parquet(folder / "out")


def saved(rows, folder):
    rows.to_parquet(folder / "rows.parquet")
    return folder / "rows.parquet"


def test_history_finds_what_the_raw_columns_cannot(lake, tmp_path):
    keys = job_keys(lake) | {"output": {"balanced": True}, "samplers": ["random_under"]}
    run, plain = (
        trained(keys, tmp_path / "run"),
        trained(job_keys(lake, [], drop=["shop"]), tmp_path / "plain"),
    )
    ours, theirs = (one.metrics["candidates"][0]["test"]["average_precision"] for one in (run, plain))
    assert ours > 2 * theirs
    assert list(run.manifest["stage_seconds"])[:3] == ["read", "history", "split"]
    assert "history" not in {*plain.manifest["stage_seconds"], *plain.manifest["job"], *plain.model.index}
    assert (run.model.index["format_version"], plain.model.index["format_version"]) == (2, 1)
    assert "by shop over 1d, 3d; labels count after 2d" in (tmp_path / "run/report.html").read_text()
    data = run.metrics["data"]
    assert {"shop_positive_rate_3d", "card_shop_distinct_1d", "time_hour"} <= {*data["numeric"]}
    assert data["left_out"]["shop"] == data["left_out"]["card"] == "history.by"

    # Only training loses the first five days.
    assert run.metrics["rows"]["test"] == plain.metrics["rows"]["test"]
    early = (ROWS["time"] < ROWS["time"][0] + pd.Timedelta(days=5)).sum()
    assert sum(plain.metrics["rows"]["train"].values()) - sum(run.metrics["rows"]["train"].values()) == early
    assert any("Rows before 2027-01-06" in note for note in run.metrics["notes"])
    balanced = pd.read_parquet(tmp_path / "run/balanced/random_under").set_index("_row")
    assert balanced["time"].min() >= day(5)
    expected = features_of(keys, tmp_path).set_index("_row").loc[balanced.index, data["numeric"]]
    pd.testing.assert_frame_equal(balanced[data["numeric"]], expected)


def test_features_are_those_of_add_history_in_the_inputs_order(tmp_path, client):
    rows = ROWS.sample(frac=1, random_state=0, ignore_index=True)
    rows["fraud"] = rows["fraud"].where(rows["id"] % 7 > 0)
    spelt = rows.assign(fraud=rows["fraud"].map({0: "no", 1: "yes"}))
    spelt.loc[::2, "fraud"] = spelt["fraud"].str.upper()
    keys = job_keys(saved(spelt, tmp_path)) | {"cluster": {"scheduler": client.scheduler.address}}
    expected = rows
    for table in TABLES:
        expected = dimbal.add_history(
            expected, time="time", of="amount", target="fraud", label_delay="2d", **table
        )
    expected = expected.assign(time_hour=rows["time"].dt.hour, time_weekday=rows["time"].dt.day_of_week)
    written = features_of(keys, tmp_path)
    pd.testing.assert_frame_equal(written, expected.assign(fraud=spelt["fraud"], _row=rows.index))
    assert (tmp_path / "out/_SUCCESS").exists()
    assert "--overwrite" in command("features", keys, tmp_path, tmp_path / "out", exit_code=2).stderr
    assert "[[history]]" in command("features", keys | {"history": []}, tmp_path, "new", exit_code=2).stderr


def test_the_positive_class_among_three_is_the_jobs(tmp_path):
    rows = ROWS.assign(fraud=np.where(ROWS["fraud"], "theft", ROWS["channel"]))
    written = features_of(job_keys(saved(rows, tmp_path), positive="web"), tmp_path)
    assert written["shop_positive_rate_3d"][-1000:].mean() == pytest.approx(0.47, abs=0.03)


def test_csv_keys_are_read_as_written(tmp_path):
    ROWS.assign(shop=np.where(ROWS["shop"] % 2, "1.1", "1.10")).to_csv(tmp_path / "rows.csv", index=False)
    counts = features_of(job_keys(tmp_path / "rows.csv"), tmp_path)["shop_count_1d"]
    assert counts[-1000:].mean() == pytest.approx(150, rel=0.15)


@pytest.mark.parametrize(
    ("split", "need"),
    [({"test": "4d"}, "a label_delay above 0"), ({"method": "stratified"}, 'split.method = "time"')],
)
def test_label_statistics_need_a_delay_and_a_split_by_time(lake, plan, split, need):
    delay = {"label_delay": "2d"} if "method" in split else {}
    printed = plan(job_keys(lake, split=split, **delay))
    assert need in printed and "positive_rate" not in printed and "Rows before 2027-01-04" in printed
    assert need in plan(job_keys(lake, [{"by": "shop", "stats": ["positive_rate"]}], split, **delay), 2)


@pytest.mark.parametrize(
    ("history", "data", "exit_code", "saying"),
    [
        ([{"by": "crad"}], {}, 2, "Did you mean 'card'?"),
        ([{"by": "card", "window": "1d"}], {}, 2, "Did you mean 'windows'?"),
        ([{"by": "card", "of": "channel"}], {}, 3, "history.of must hold numbers"),
        ([{"by": "card", "of": "fraud"}], {}, 2, "its own label"),
        ([{"by": "card", "windows": "30d"}], {}, 3, "the windows in [[history]]"),
        (TABLES, {"drop": ["card_count_2d"]}, 2, "Did you mean 'card_count_"),
        (TABLES, {"label_delay": "1d"}, 0, "only if labels do arrive that soon"),
        (TABLES, {"label_delay": "3d"}, 0, "Make the gap as long as the delay"),
        ([{"by": "card"}], {}, 0, 'history by card has windows = ["1d"]. Earlier'),
    ],
)
def test_what_a_job_is_told(lake, plan, history, data, exit_code, saying):
    assert saying in plan(job_keys(lake, history, **data), exit_code)


@pytest.mark.parametrize(
    ("data", "numeric", "categorical"),
    [
        ({"features": ["amount"], "drop": ["time_weekday"]}, "amount, shop_count_1d, time_hour", None),
        ({"features": ["shop", "shop_count_1d"]}, "shop, shop_count_1d", None),
        ({"categorical": ["time_hour"]}, "amount, shop_count_1d, time_weekday", "channel, time_hour"),
    ],
)
def test_history_features_take_roles_like_other_columns(lake, plan, data, numeric, categorical):
    keys = job_keys(lake, [{"by": "shop", "windows": "1d", "stats": "count"}], id=["id", "card"], **data)
    lines = [
        line.partition(": ")[2] for line in plan(keys).splitlines() if line.startswith(("Numeric", "Categ"))
    ]
    assert lines == [numeric, *filter(None, [categorical])]


def test_default_windows_stay_while_the_split_fits(tmp_path, plan):
    """A fold needs 32 days of history, 3 to train on, and twice a gap of 2 and a test of 4."""
    split = {"train": "3d", "gap": "2d", "test": "4d"}
    for n_days, windows in ((47, "1d, 7d, 30d;"), (45, "1d, 7d;")):
        assert windows in plan(job_keys(saved(raw_rows(n_days), tmp_path), [{"by": "shop"}], split))


def test_copies_have_the_same_time_and_keys(tmp_path, plan):
    rows = pd.concat([ROWS, ROWS[-500:]]).assign(amount=1.0)
    assert "Left out 500 of the rows" in plan(job_keys(saved(rows, tmp_path), duplicates="drop"))


def test_a_shops_known_fraud_is_no_leak_but_a_column_made_from_the_label_is(tmp_path, plan):
    rows = ROWS.assign(fraud=(ROWS["shop"] < 3) * 1)
    plan(job_keys(saved(rows, tmp_path)))
    refunds = saved(ROWS.assign(refund=ROWS["fraud"]), tmp_path)
    keys = job_keys(refunds, [{"by": "id", "windows": "1d", "of": "refund", "stats": "sum"}], drop=["refund"])
    assert "'id_refund_sum_1d' alone" in plan(keys, 3)


def test_a_resumed_run_uses_the_features_again_unless_the_input_changed(tmp_path):
    def stop_at_the_split(event):
        if event.get("stage") == "split":
            raise dimbal.UnavailableError("stopped")

    def is_reused(rows_then, folder):
        keys, seen = job_keys(saved(rows_then, tmp_path)), []
        with pytest.raises(dimbal.UnavailableError), events.listening(stop_at_the_split):
            trained(keys, folder)
        if rows_then is not ROWS:
            saved(ROWS, tmp_path)
        with events.listening(seen.append):
            trained(keys, folder)
        return any(event["event"] == "history_reused" for event in seen)

    assert is_reused(ROWS, tmp_path / "same") and not is_reused(ROWS.assign(shop=1), tmp_path / "changed")
    assert pd.read_parquet(tmp_path / "same/predictions").equals(
        pd.read_parquet(tmp_path / "changed/predictions")
    )


def test_a_gate_scores_the_promoted_model_with_its_own_recipe(lake, tmp_path):
    def submit(name, history, data=lake):
        keys = job_keys(data, history, drop=["shop"]) | {"gate": {"max_drop": 1}}
        try:
            own = trained(keys, tmp_path / "runs" / name).metrics["candidates"][0]["test"][
                "average_precision"
            ]
        except dimbal.GateError as error:
            return None, str(error)
        checks = json.loads((tmp_path / "runs" / name / "manifest.json").read_text())["gate"]["checks"]
        return f"promoted model's {own:.4g} ", "".join(check["message"] for check in checks)

    before, _ = submit("none", [])
    # The second recipe has the first's column names, but other values in `since_positive`.
    for name, history in enumerate([TABLES, LONG, [], LONG]):
        own, message = submit(str(name), history)
        assert before in message
        before = own
    assert "need rows from 2027-01-1" in submit("short", [], saved(between(ROWS, 11, 24), tmp_path))[1]


def test_default_windows_are_not_the_same_job_as_written_ones(lake):
    bare, written = (
        load_job(job_keys(lake, [{"by": "card"} | more]), {})
        for more in ({}, {"windows": ["1d", "7d", "30d"]})
    )
    assert bare.public() != written.public()
    with pytest.raises(dimbal.JobError, match=r"needs data\.time"):
        load_job(job_keys(lake, split={}, time=None), {})
