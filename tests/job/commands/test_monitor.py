"""`dimbal monitor`, against figures made with pandas and scikit-learn from `predict`'s scores."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from dimbal import load
from dimbal.statistics.stability import index_by_chance, stability_index
from tests.command_line import dimbal, predicted
from tests.lake import between, day, job_keys, raw_rows, trained, write_lake

RELEASED = Path(__file__).parents[2] / "fixtures/format1"
BOUNDS = ["--set", "gate.max_drift=0.2", "--set", "gate.max_drop=0.2"]


def payments(first, stop, per_day=600):
    """Weekends have other baskets, and `serial` grows for ever."""
    rng, n_rows = np.random.default_rng(first), (stop - first) * per_day
    time = day(0) + pd.to_timedelta(np.sort(rng.uniform(first, stop, n_rows)), "D").floor("s")
    fraud, weekend = rng.random(n_rows) < 0.06, time.day_of_week >= 5
    return pd.DataFrame(
        {
            "id": first * per_day + np.arange(n_rows),
            "time": time,
            "amount": rng.lognormal(3, 1, n_rows).round(2),
            "risk": rng.normal(2.5 * fraud),
            "weekend": weekend * 1,
            "basket": rng.normal(1.2 * weekend),
            "serial": (time - day(0)).days,
            "channel": rng.choice(["web", "store", "<i>app"], n_rows, p=[0.6, 0.3, 0.1]),
            "fraud": fraud * 1,
        }
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Trained through day 18, with labels that take two days."""
    folder = tmp_path_factory.mktemp("monitor")
    payments(0, 28).to_parquet(folder / "rows.parquet")
    keys = job_keys(folder / "rows.parquet", history=[], split={"gap": "2d", "test": "7d"})
    trained(keys, folder / "run")
    trained(keys, folder / "blind", **{"data.drop": ["risk"]})
    return folder / "run"


@pytest.fixture
def monitored(run, tmp_path):
    def of(rows, *options, run=run, exit_code=0):
        if isinstance(rows, pd.DataFrame):
            rows.to_parquet(tmp_path / "rows.parquet")
            rows = tmp_path / "rows.parquet"
        result = dimbal("monitor", run, rows, tmp_path / "out", "--overwrite", *options, exit_code=exit_code)
        return (
            json.loads((tmp_path / "out/monitor.json").read_text()) if exit_code in (0, 5) else result.stderr
        )

    return of


def test_unchanged_rows_raise_nothing_and_the_figures_are_right(monitored, run, tmp_path, client):
    rows = pd.concat([between(payments(0, 28), 10, 18), payments(28, 38)], ignore_index=True)
    cut = rows["time"].max() - pd.Timedelta("2D")
    rows["fraud"] = rows["fraud"].mask(rows["time"] > cut, 0).mask(rows.index % 10 == 0)
    found = monitored(rows, *BOUNDS)
    assert (found["findings"], [check["passed"] for check in found["gate"]["checks"]]) == ([], [True, True])
    assert found["follows_time"] == ["weekend", "serial"]
    assert max(one["drift"]["basket"] for one in found["periods"].values()) > 0.5
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["monitor.json", "report.html"]

    scores = predicted(run, tmp_path / "rows.parquet", tmp_path / "scores")
    new = between(rows.assign(score=scores["score"], alert=scores["prediction"]), 28, 38)
    assert found["left_out"]["trained_on"] == len(rows) - len(new) > 0
    expected = {str(date): own for date, own in new.groupby(new["time"].dt.date)}
    assert list(found["periods"]) == list(expected)
    for own, one in zip(
        [new, *expected.values()], [found["overall"], *found["periods"].values()], strict=True
    ):
        known = own[own["time"] <= cut].dropna()
        assert (one["rows"], one["alerts"], one["labelled_rows"]) == (
            len(own),
            own["alert"].sum(),
            len(known),
        )
        exact = average_precision_score(known["fraud"], known["score"]) if len(known) else None
        assert one["average_precision"] == pytest.approx(exact)
    assert found["overall"]["alerts_per_day"] == pytest.approx(new["alert"].sum() / 10, rel=0.01)
    low, high = found["overall"]["intervals"]["average_precision"]
    assert low < found["overall"]["average_precision"] < high < low + 0.15

    there = monitored(tmp_path / "rows.parquet", *BOUNDS, "--scheduler", client.scheduler.address)
    assert there["periods"] == found["periods"]


def test_small_days_raise_nothing(monitored):
    found = monitored(payments(28, 42, per_day=25), *BOUNDS)
    assert found["findings"] == []
    assert max(one["drift"]["amount"] for one in found["periods"].values()) > 0.4


def test_the_index_of_two_samples_of_one_population_stays_within_chance():
    rng, shares = np.random.default_rng(0), [0.1] * 9 + [0.099, 0.001, 0]
    for n_rows in (10, 100, 5000):
        indices = stability_index(rng.multinomial(2000, shares) / 2000, rng.multinomial(n_rows, shares, 2000))
        assert indices.max() < index_by_chance(11, 2000, n_rows)


def test_a_shift_is_found_on_its_days(monitored, run):
    rows = payments(28, 36)
    later = rows["time"] >= day(34)
    rows.loc[later, "risk"] += 2
    rows.loc[later & (rows["channel"] == "web"), "channel"] = "www"
    found = monitored(rows, *BOUNDS, exit_code=5)
    assert [one["drifted"] for one in found["periods"].values()] == [[]] * 6 + [
        ["risk", "channel", "score"]
    ] * 2
    assert "on 2 days from 2027-02-04 to 2027-02-05" in found["findings"][0]["details"][0]
    assert [one["key"] for one in found["findings"]] == ["drift", "load"]
    model = load(run)
    trained_on = model.profile.numeric[model.layout.numeric.index("risk")]
    now = np.histogram(rows["risk"], [-np.inf, *trained_on.edges, np.inf])[0] / len(rows)
    assert found["drift"]["risk"] == pytest.approx(
        (now - trained_on.shares) @ np.log(now / trained_on.shares)
    )


def test_a_decay_is_found_once_its_labels_have_arrived(monitored):
    rows = payments(28, 38)
    later = rows["time"] >= day(35)
    rows.loc[later, "fraud"] = rows["fraud"][later].to_numpy()[::-1]
    assert monitored(rows, *BOUNDS, "--as-of", day(37).date())["findings"] == []
    found = monitored(rows, *BOUNDS, "--as-of", day(40).date(), exit_code=5)
    assert [one["key"] for one in found["findings"]] == ["decay"]
    assert "on 3 days from 2027-02-05 to 2027-02-07" in found["gate"]["checks"][0]["message"]


def test_what_predict_refuses_is_reported(monitored):
    rows = payments(28, 30).drop(columns=["basket", "channel", "fraud"]).eval("amount = amount * 100")
    found = monitored(rows, *BOUNDS, "--set", "gate.max_alerts_per_day=1000", exit_code=5)
    assert [fault.split("'")[1] for fault in found["faults"]] == ["basket", "channel", "amount"]
    assert min(found["drift"][name] for name in ("basket", "channel", "amount")) > 3
    assert (found["overall"]["labelled_rows"], found["overall"]["average_precision"]) == (0, None)
    passed = {check["key"]: check["passed"] for check in found["gate"]["checks"]}
    assert passed == {"max_alerts_per_day": True, "max_drift": False}
    assert "gate.max_drop is skipped" in found["gate"]["skipped"][0]


def test_training_rows_give_no_metrics(monitored):
    found = monitored(between(payments(0, 28), 0, 14), "--period", "week")
    assert list(found["periods"]) == ["2026-12-28", "2027-01-04", "2027-01-11"]
    assert (found["overall"]["labelled_rows"], found["findings"]) == (0, [])
    assert "No row is later than the model's training" in found["verdict"]


def test_a_stray_date_does_not_age_the_other_rows(monitored):
    rows = payments(28, 30)
    rows.loc[0, "time"] = day(400)
    assert monitored(rows)["overall"]["labelled_rows"] == 0


def test_two_models_on_the_same_rows_of_a_csv_file(monitored, run, tmp_path):
    rows, blind = payments(28, 32), run.parent / "blind"
    rows.assign(fraud=rows["fraud"].map({0: "No", 1: "yes "})).to_csv(tmp_path / "rows.csv", index=False)
    found = monitored(
        tmp_path / "rows.csv", "--against", run, "--set", "gate.max_drop=0.1", run=blind, exit_code=5
    )
    known = rows[rows["time"] <= rows["time"].max() - pd.Timedelta("2D")]
    ours, theirs = (
        average_precision_score(known["fraud"], load(one).predict_proba(known)[:, 1]) for one in (blind, run)
    )
    paired = found["overall"]["difference"]["average_precision"]
    assert paired["difference"] == pytest.approx(ours - theirs)
    assert paired["interval"][0] < ours - theirs < paired["interval"][1] < 0
    assert "worse than the other model" in found["verdict"]


def test_a_model_with_history(monitored, tmp_path):
    rows = raw_rows(n_days=30)
    lake = write_lake(rows, tmp_path / "lake")
    between(rows, 0, 24).to_parquet(tmp_path / "earlier.parquet")
    trained(job_keys(tmp_path / "earlier.parquet"), tmp_path / "run", **{"output.refit": "all"})
    found = monitored(between(rows, 24, 30), "--history", tmp_path / "earlier.parquet", run=tmp_path / "run")
    assert {"score", "card_count_3d", "time_weekday"} < {*found["drift"]}
    assert found["findings"] == []
    own = monitored(lake, run=tmp_path / "run")["periods"]
    for start, one in found["periods"].items():
        assert (one["alerts"], one["average_precision"]) == (
            own[start]["alerts"],
            own[start]["average_precision"],
        )


@pytest.mark.parametrize(("name", "n_periods"), [("nightly", 5), ("tree", 1)])
def test_a_released_model_says_what_it_lacks(monitored, name, n_periods):
    found = monitored(
        pd.read_parquet(RELEASED / "rows.parquet"), "--set", "gate.max_drift=0.1", run=RELEASED / name
    )
    assert (found["drift"], found["gate"]["checks"], len(found["periods"])) == ({}, [], n_periods)
    assert any("drift cannot be measured" in note for note in found["notes"])
    assert found["overall"]["average_precision"] > 0.3


def test_mistakes_are_named(monitored, run, tmp_path):
    rows = payments(28, 32, per_day=50)
    assert "holds 2, but the model's classes are 0, 1" in monitored(rows.assign(fraud=2), exit_code=3)
    assert "Did you mean 'max_drift'" in monitored(rows, "--set", "gate.max_drfit=1", exit_code=2)
    assert "the same classes" in monitored(rows, "--against", RELEASED / "tree", exit_code=2)
    assert "--as-of must be a date" in monitored(rows, "--as-of", "today", exit_code=2)
    report = (run / "report.html").read_bytes()
    dimbal("monitor", run, tmp_path / "rows.parquet", run, "--overwrite", exit_code=2)
    assert (run / "report.html").read_bytes() == report
