"""Scoring with a model that has history features."""

import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from dimbal import DataError, GateError, load
from tests.command_line import dimbal, predicted
from tests.lake import between, command, day, job_keys, raw_rows, trained, write_lake

ROWS = raw_rows()
TODAY = between(ROWS, 22, 23)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return write_lake(ROWS, tmp_path_factory.mktemp("lake"))


@pytest.fixture(scope="module")
def run(lake, tmp_path_factory):
    trained(job_keys(lake), folder := tmp_path_factory.mktemp("run"))
    return folder


@pytest.fixture
def saved(tmp_path):
    def saved(rows, name="data.parquet", **options):
        (rows.to_csv if name.endswith("csv") else rows.to_parquet)(tmp_path / name, index=False, **options)
        return tmp_path / name

    return saved


def assert_test_scores(scores, run, rows):
    tested = pd.read_parquet(run / "predictions").set_index("id").loc[rows["id"]]
    assert list(scores["id"]) == list(rows["id"])
    np.testing.assert_allclose(scores["score"], tested["score"], rtol=1e-9)
    assert list(scores["prediction"]) == list(tested["prediction"])


def test_a_day_gets_its_test_scores_from_only_the_partitions_that_it_needs(run, lake, tmp_path, client):
    copy = shutil.copytree(lake, tmp_path / "lake")
    for number in (*range(17), 23):
        (copy / f"day={day(number).date()}/part-0.parquet").write_text("never read")
    today = copy / f"day={day(22).date()}"
    TODAY.drop(columns="fraud").to_parquet(today / "part-0.parquet")
    scores = predicted(
        run, today, tmp_path / "out", "--history", copy, "--scheduler", client.scheduler.address
    )
    assert_test_scores(scores, run, TODAY)
    assert list(scores["_row"]) == list(range(len(TODAY)))


def test_only_the_row_groups_that_it_needs_are_read(run, saved, tmp_path):
    file = saved(ROWS, "lake.parquet", row_group_size=500)
    with file.open("r+b") as handle:
        handle.seek(4)
        handle.write(bytes(pq.read_metadata(file).row_group(8).column(0).data_page_offset))
    assert_test_scores(predicted(run, saved(TODAY), tmp_path / "out", "--history", file), run, TODAY)


def test_partitions_may_be_dated_by_something_else(run, saved, tmp_path):
    loaded = (ROWS["time"] + pd.to_timedelta(ROWS["id"] % 3, "D")).dt.date
    lake = write_lake(ROWS, tmp_path / "lake", loaded)
    assert_test_scores(predicted(run, saved(TODAY), tmp_path / "out", "--history", lake), run, TODAY)


def test_csv_in_any_order(run, saved, tmp_path):
    rows = TODAY.drop_duplicates("time", keep=False).sample(frac=1, random_state=0)
    rows = pd.concat([rows, TODAY.drop(rows.index)])
    scores = predicted(run, saved(rows, "data.csv"), tmp_path / "out", "--history", saved(ROWS, "lake.csv"))
    assert_test_scores(scores.astype({"id": int}), run, rows)


def test_the_jobs_date_format_settles_a_day_that_could_be_read_two_ways(saved, tmp_path):
    form, rows = "%d/%m/%Y %H:%M:%S", between(ROWS, 0, 12)
    keys = job_keys(saved(rows, "all.csv", date_format=form), [], {"test": "2d"}, csv={"date_format": form})
    trained(keys, tmp_path / "run")
    dimbal(
        "alerts",
        tmp_path / "run",
        saved(between(rows, 1, 2), "day.csv", date_format=form),
        tmp_path / "a.csv",
        "--top=1",
    )
    assert pd.read_csv(tmp_path / "a.csv")["time"].str[:10].tolist() == ["2027-01-02"]


def test_many_days_need_the_labels_that_have_arrived(run, lake, saved, tmp_path):
    rows, out = between(ROWS, 20, 24), tmp_path / "out"
    late = rows.assign(fraud=rows["fraud"].where(rows["time"] < day(22)))
    assert_test_scores(predicted(run, saved(late), out, "--history", lake), run, rows)
    short = between(ROWS, 20, 22)
    assert_test_scores(predicted(run, saved(short.drop(columns="fraud")), out, "--history", lake), run, short)


@pytest.mark.parametrize(
    ("data", "history", "saying"),
    [
        (TODAY, None, "needs all rows from 2027-01-18"),
        (TODAY, between(ROWS, 18, 24), "none between 2027-01-18"),
        (TODAY, between(ROWS, 0, 21), "none between 2027-01-21 23"),
        (TODAY, between(ROWS, 0, 3), "none between 2027-01-18"),
        (TODAY, ROWS.drop(between(ROWS, 19, 20).index), "none between 2027-01-19 23"),
        (TODAY, ROWS.drop(columns="fraud"), "the labels in 'fraud' from 2027-01-18"),
        (TODAY, ROWS.assign(fraud=ROWS["fraud"].where(ROWS["time"] < day(20))), "the labels in 'fraud'"),
        (TODAY, ROWS.drop(columns="card"), "'card', which the history lacks"),
        (TODAY.drop(columns="shop"), ROWS, "'shop', which the data lacks"),
        (between(ROWS, 20, 22.05).drop(columns="fraud"), ROWS, "score less than 2d"),
        (between(ROWS, 20, 24).drop(between(ROWS, 21, 22).index), ROWS, "each side of that gap"),
        (TODAY.assign(card=None), ROWS, "as if card were missing"),
    ],
)
def test_too_little_history_is_refused(run, saved, tmp_path, data, history, saying):
    given = [] if history is None else ["--history", saved(history, "lake.parquet")]
    assert saying in dimbal("predict", run, saved(data), tmp_path / "out", *given, exit_code=3).stderr
    assert not (tmp_path / "out/_SUCCESS").exists()


def test_no_check_scores_without_history(run, saved, tmp_path):
    assert "too little history" in dimbal("predict", run, saved(TODAY), tmp_path / "out", "--no-check").stderr
    assert pd.read_parquet(tmp_path / "out")["score"].notna().sum() == len(TODAY)


def test_a_whole_lake_is_its_own_history(run, lake, tmp_path):
    for options in ([], ["--history", lake]):
        scores = predicted(run, lake, tmp_path / "out", *options)
        is_early = ROWS["time"] < ROWS["time"][0] + pd.Timedelta(days=5)
        assert list(scores["score"].isna()) == list(scores["prediction"].isna()) == list(is_early)
        assert_test_scores(scores.loc[TODAY.index], run, TODAY)


def test_written_features_are_scored_as_they_are(run, lake, saved, tmp_path):
    command("features", job_keys(lake), tmp_path, tmp_path / "features")
    today = saved(pd.read_parquet(tmp_path / "features").loc[TODAY.index])
    for options in ([], ["--history", lake]):
        assert_test_scores(predicted(run, today, tmp_path / "out", *options), run, TODAY)


def test_history_counts_the_rows_that_the_job_read(lake, saved, tmp_path):
    filters = [["channel", "==", "web"], ["day", "<", "2027-01-24"], ["fraud", "in", [0, 1]]]
    trained(job_keys(lake, filters=filters), run := tmp_path / "run")
    web, out = TODAY[TODAY["channel"] == "web"], tmp_path / "out"
    late = saved(ROWS.assign(fraud=ROWS["fraud"].where(ROWS["time"] < day(21))), "lake.parquet")
    assert_test_scores(predicted(run, saved(web), out, "--history", late), run, web)
    refused = dimbal("predict", run, saved(TODAY), out, "--overwrite", "--history", lake, exit_code=3)
    assert "only rows with channel == web, as in" in refused.stderr


@pytest.mark.parametrize("clock", ["zoned", "numbers", "dates"])
def test_other_clocks(clock, saved, tmp_path):
    times = {
        "zoned": ROWS["time"].dt.tz_localize("Asia/Tokyo"),
        "numbers": (ROWS["time"] - day(0)) // pd.Timedelta("1h"),
        "dates": ROWS["time"].dt.date,
    }
    rows = ROWS.assign(time=times[clock])
    lake = write_lake(rows, tmp_path / "lake", ROWS["time"].dt.date)
    in_hours = ([{"by": "shop", "windows": [24, 72]}], {"gap": 48, "test": 96}) if clock == "numbers" else ()
    trained(job_keys(lake, *in_hours), run := tmp_path / "run")
    today = saved(rows.loc[TODAY.index])
    assert_test_scores(predicted(run, today, tmp_path / "out", "--history", lake), run, TODAY)
    shutil.rmtree(lake / f"day={day(21).date()}")
    dimbal("predict", run, today, tmp_path / "none", "--history", lake, exit_code=3)


def test_in_python(run):
    model, today = load(run), TODAY.drop(columns="fraud")
    for rows in (today, today.iloc[0].to_dict()):
        with pytest.raises(DataError, match=r"model\.add_history\(frame, history="):
            model.predict_proba(rows)
    with pytest.raises(DataError, match="needs all rows from 2027-01-18"):
        model.add_history(today)
    ready = model.add_history(today, history=ROWS)
    scores = ready.assign(score=model.predict_proba(ready)[:, 1], prediction=model.predict(ready))
    assert_test_scores(scores, run, TODAY)
    assert list(model.add_history(today[:0], ROWS)) == list(ready)


def test_a_wave_of_fraud_or_a_calm_raises_no_alarm(run):
    model = load(run)
    for label in (0, 1):
        assert len(model.predict(model.add_history(TODAY, ROWS.assign(fraud=label)))) == len(TODAY)


def test_a_long_frame_is_its_own_history_as_in_predict(run, lake, tmp_path):
    expected = predicted(run, lake, tmp_path / "out").set_index("id").loc[ROWS["id"], "score"]
    assert expected.isna().any() and expected.notna().any()
    np.testing.assert_allclose(load(run).predict_proba(ROWS)[:, 1], expected.astype(float), rtol=1e-9)


def test_a_part_of_a_day_is_refused_when_the_lake_has_the_rest(run, lake, tmp_path):
    today, web = lake / f"day={day(22).date()}", 'data.filters=[["channel", "==", "web"]]'
    stopped = dimbal("predict", run, today, tmp_path / "out", "--history", lake, "--set", web, exit_code=3)
    assert "more rows between 2027-01-23" in " ".join(stopped.stderr.split())


def test_a_filter_on_a_kind_of_row_holds_in_scoring_and_in_gates(lake, saved, tmp_path):
    rows = ROWS.assign(day_of_week=ROWS["id"] % 7)
    keys = job_keys(saved(rows), filters=[["day_of_week", "<", 5]], drop=["day_of_week"]) | {
        "gate": {"max_drop": 1}
    }
    finished = trained(keys, tmp_path / "runs/first")
    assert any("counts only rows with day_of_week < 5" in note for note in finished.metrics["notes"])
    with pytest.raises(DataError, match="'day_of_week', which the history lacks"):
        finished.model.add_history(TODAY, history=ROWS)
    keys["data"]["filters"] = []
    with pytest.raises(GateError, match="Its history counted other rows"):
        trained(keys, tmp_path / "runs/second")
