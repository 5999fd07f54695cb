"""`dimbal alerts`, against the same list made with pandas from `predict`'s scores."""

import csv
import io
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dimbal import DataError, load
from dimbal.job.commands.exclusions import Exclusions
from dimbal.job.commands.spreadsheet import cells_of
from dimbal.storage import Location
from tests.command_line import dimbal, predicted
from tests.lake import between, job_keys, raw_rows, trained, write_lake

RELEASED = Path(__file__).parents[2] / "fixtures/format1"
OLD_ROWS = RELEASED / "rows.parquet"
SPLIT = {"gap": "2d", "test": "4d", "exclude_known_groups": True}


def listed(run, data, out, *options):
    dimbal("alerts", run, data, out, "--overwrite", *options)
    return pd.read_csv(out)


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Rows in no order and several blocks, with tied scores and gaps in the cards; and their scores."""
    folder, rng = tmp_path_factory.mktemp("many"), np.random.default_rng(0)
    rows = pd.read_parquet(OLD_ROWS).sample(140_000, replace=True, random_state=0, ignore_index=True)
    rows["receipt"], rows["card"] = rows.index, rows["card"].mask(rng.random(len(rows)) < 0.001)
    rows["at"] = rng.permutation(rows["at"].dt.tz_localize("Asia/Tokyo"))
    rows.to_parquet(folder / "rows.parquet")
    scores = predicted(RELEASED / "nightly", folder / "rows.parquet", folder / "scores")
    rows = rows.assign(score=scores["score"], is_alert=scores["prediction"] == 1, day=rows["at"].dt.date)
    return folder / "rows.parquet", rows.sort_values("score", ascending=False, kind="stable")


def first_of_each_card(rows, *also):
    return rows[~rows.duplicated(["card", *also]) | rows["card"].isna()]


def test_above_the_threshold_the_same_on_any_workers(many, tmp_path, client):
    data, rows = many
    found = listed(RELEASED / "nightly/latest", data, tmp_path / "here.csv", "--keep", "shop")
    expected = rows[rows["is_alert"]]
    assert list(found)[:8] == ["rank", "score", "receipt", "at", "card", "amount", "shop", "reason_1"]
    assert list(found["rank"]) == list(range(1, len(expected) + 1))
    for name in ("receipt", "score", "amount", "card"):
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-12)
    assert list(pd.to_datetime(found["at"])) == list(expected["at"])
    reasons = load(RELEASED / "nightly").reasons(expected)
    assert found[list(reasons)].fillna("").to_numpy().tolist() == reasons.fillna("").to_numpy().tolist()
    listed(
        RELEASED / "nightly",
        data,
        tmp_path / "there.csv",
        "--keep",
        "shop",
        "--scheduler",
        client.scheduler.address,
    )
    assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()
    assert (tmp_path / "here.csv").read_text().startswith("\N{ZERO WIDTH NO-BREAK SPACE}rank")  # for "café"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["here.csv", "there.csv"]


@pytest.mark.parametrize("top", [3, 40])
def test_each_day_s_top_cards_without_the_excluded(many, tmp_path, top):
    data, rows = many
    (tmp_path / "blocked.txt").write_text("\n".join(map(str, range(0, 200, 3))))
    options = "--top", top, "--per", "card", "--exclude", tmp_path / "blocked.txt"
    found = listed(RELEASED / "nightly", data, tmp_path / "out.csv", *options)
    by_day = first_of_each_card(rows[rows["card"] % 3 != 0], "day").sort_values("day", kind="stable")
    assert list(found["receipt"]) == list(by_day.groupby("day").head(top)["receipt"])
    assert list(found["rank"]) == list(range(1, top + 1)) * rows["day"].nunique()


def test_a_list_of_every_row_is_in_order_across_its_parts(many, tmp_path):
    data, rows = many
    options = "--set", "threshold.rule=fixed", "--set", "threshold.value=1e-9", "--reasons", 0
    assert list(listed(RELEASED / "nightly", data, tmp_path / "out.csv", *options)["receipt"]) == list(
        rows.index
    )


def test_history_blocked_cards_and_another_threshold(tmp_path):
    lake = write_lake(rows := raw_rows(), tmp_path / "lake")
    keys = job_keys(lake, split=SPLIT, group="card") | {"threshold": {"rule": "alerts", "value": 10}}
    run, today, out = trained(keys, tmp_path / "run").path, lake / "day=2027-01-23", tmp_path / "out.csv"
    before = Location(run).stamps()
    told = dimbal("alerts", run, today, out, "--history", lake, "--set", "threshold.value=20").stderr
    assert "each card with a known positive is blocked" in told and "in place of the run's" in told
    model, found = load(run, threshold={"value": 20}), pd.read_csv(out)
    frame = model.add_history(between(rows, 22, 23), history=rows)
    assert set(found["id"]) == set(frame["id"][model.predict(frame) == 1])
    assert len(found) > load(run).predict(frame).sum() and Location(run).stamps() == before
    lone = shutil.copytree(f"{run}/model", tmp_path / "lone")
    assert load(lone, threshold={"rule": "alerts", "value": 10}).threshold == load(run).threshold
    assert found["reason_1"].str.contains("the shop").mean() > 0.5
    # Yesterday's list names the cards to leave out.
    told = dimbal("alerts", run, today, tmp_path / "next.csv", "--history", lake, "--exclude", out).stderr
    assert "blocked" not in told and pd.read_csv(tmp_path / "next.csv").empty
    # A lake that is its own history has no alerts among its first rows, which have no score.
    assert listed(run, lake, out, "--top", 1)["time"].min() > "2027-01-06"
    explained = model.explain(rows)
    assert explained.iloc[0].isna().all() and np.allclose(explained.loc[frame.index], model.explain(frame))


def test_several_classes_and_no_dates(tmp_path):
    scores = predicted(RELEASED / "tree", OLD_ROWS, tmp_path / "scores").sort_values(
        "score", ascending=False, kind="stable"
    )
    found = listed(RELEASED / "tree", OLD_ROWS, tmp_path / "out.csv", "--per", "card")
    scores["card"] = pd.read_parquet(OLD_ROWS)["card"]
    assert list(found["receipt"]) == list(
        first_of_each_card(scores[scores["prediction"] == "stolen"])["receipt"]
    )
    found = listed(RELEASED / "tree", OLD_ROWS, tmp_path / "out.csv", "--top", 5)
    np.testing.assert_allclose(found["score"], scores["score"][:5])


def test_the_list_and_the_exclusions_may_be_in_object_storage(s3):
    bucket, options = Location(*s3), [f"--set=data.storage.{key}={value}" for key, value in s3[1].items()]
    (bucket / "blocked.csv").write_bytes(b"channel\nweb\n")
    options += ["--exclude", (bucket / "blocked.csv").url, "--keep", "channel"]
    dimbal("alerts", RELEASED / "nightly", OLD_ROWS, (bucket / "out.csv").url, *options)
    assert set(pd.read_csv(io.BytesIO((bucket / "out.csv").read_bytes()))["channel"]) == {"till"}
    assert sorted(bucket.stamps()) == ["blocked.csv", "out.csv"]


def test_what_it_cannot_do_is_refused_with_a_remedy(tmp_path):
    lone = shutil.copytree(RELEASED / "boosted/model", tmp_path / "lone/model")
    (tmp_path / "ids.txt").write_text("1\n2\n")
    (tmp_path / "taken.csv").write_text("notes")
    recall, budget = (
        ("--set", f"threshold.rule={rule}", "--set", "threshold.value=0.5") for rule in ("recall", "alerts")
    )
    for run, out, options, exit_code, message in [
        (lone, "taken.csv", (), 2, "Pass --overwrite"),
        (lone, "out.xlsx", (), 2, "must end in .csv"),
        (lone, "out.csv", recall, 2, "needs the run's validation curves"),
        (lone, "out.csv", ("--exclude", tmp_path / "ids.txt"), 3, "named as in the data"),
        (lone, "out.csv", ("--exclude", tmp_path / "none.txt"), 2, "not a file"),
        (lone, "out.csv", ("--per", "crad"), 2, "Did you mean 'card'?"),
        (RELEASED / "boosted", "out.csv", budget, 2, "counts by day"),
        (RELEASED / "tree", "out.csv", recall, 2, "no threshold to set"),
    ]:
        assert (
            message in dimbal("alerts", run, OLD_ROWS, tmp_path / out, *options, exit_code=exit_code).stderr
        )
    assert sorted(file.name for file in tmp_path.iterdir()) == ["ids.txt", "lone", "taken.csv"]


def test_text_stays_text_in_the_file(tmp_path):
    notes = ["=1+1", " @SUM(A1)", "-2", 'a,"b"\n=c']
    rows = pd.read_parquet(OLD_ROWS)[:4].assign(
        card=4111111111111111 + np.arange(4), **{"=note": notes, "rank": -1}
    )
    rows.to_csv(tmp_path / "rows.csv", index=False)
    options = "--top", 9, "--keep", "=note", "--keep", "rank"
    command = "alerts", RELEASED / "nightly", tmp_path / "rows.csv"
    assert "pass --plain" in dimbal(*command, tmp_path / "out.csv", *options).stderr
    dimbal(*command, tmp_path / "plain.csv", *options, "--plain")
    plain = pd.read_csv(tmp_path / "plain.csv", dtype=str).sort_values("card")
    assert plain["card"].tolist() == rows["card"].astype(str).tolist() and plain["=note"].iloc[0] == notes[0]
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8-sig") as file:
        found = sorted(csv.DictReader(file), key=lambda row: row["receipt"])
    assert [row["'=note"].replace("' ", "'") for row in found] == ["'=1+1", "'@SUM(A1)", "-2", notes[3]]
    assert [row["card"] for row in found] == [f"{card}\t" for card in rows["card"]]
    assert found[0]["input_rank"] == "-1" and set(pd.read_csv(tmp_path / "out.csv")["card"]) == set(
        rows["card"]
    )


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        (["007", "12E5", "0", "c1", "\t=x", None], ["007\t", "12E5\t", "0", "c1", "'\t=x", None]),
        ([4111111111111111.0, -0.5, np.nan, np.inf], ["4111111111111111\t", "-0.5", None, "inf"]),
        (["-12.50", "-1,5", "-1e-05", "-1+1", "+44"], ["-12.50", "-1,5", "-1e-05", "'-1+1", "'+44"]),
        ([-9123456789012345678, -5], ["-9123456789012345678\t", "-5"]),
        ([Decimal("-1.50")], ["-1.50"]),
        (
            pd.to_datetime(["2027-01-02 03:04:05.0", "2027-01-02 03:04:05.5"]).as_unit("ms"),
            ["2027-01-02 03:04:05", "2027-01-02 03:04:05.500"],
        ),
        (pd.Categorical(["+x"]), ["'+x"]),
        ([[1, 2]], ["[1, 2]"]),
    ],
)
def test_cells(values, cells):
    assert cells_of(pa.array(values)).to_pylist() == cells


@pytest.mark.parametrize(
    "content",
    [
        b"7\n4111111111111111",
        "card;why\n7;volé\n4111111111111111;\n".encode("cp1252"),
        b"7\n4111 1111 1111 1111",
        b"7\n" * 300 + b"4111111111111111;",
        b"card;why\n7;lost, found\n4111111111111111;a, b, c\n",
        b'card\n7\n"4,111,111,111,111,111"\n',
        b"\xef\xbb\xbfCard\r\n 007 \r\n\r\n'4111111111111111\r\n",
        b"# blocked, so far\ncard_number,\n7.0,\n4111111111111111\t,\n",
        b'Blocked cards\n\nsince;card;why\n2027-01-01;7;"lost, then found"\n;="4111111111111111";\n;;\n',
        "why\tcard\r\nvolé\t7\r\n\t4111111111111111\r\n".encode("utf-16"),
        pd.DataFrame({"why": ["a", "b"], "card": [7, 4111111111111111]}).to_parquet(),
    ],
)
def test_a_list_of_cards_as_people_save_it(content, tmp_path):
    (tmp_path / "list").write_bytes(content)
    excluded = Exclusions.read(Location(str(tmp_path / "list")), ["card"], ["card", "why"])
    cards = pd.Series([7, 4111111111111111, 4111111111111110, None], dtype="Int64")
    assert excluded.column == "card" and list(excluded.among(cards)) == [True, True, False, False]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"4.11111E+15\n", "has rounded"),
        (b"card\n1,042\n", "more cells"),
        ("café".encode("cp1252"), "CSV UTF-8"),
        (b"7,lost\n8,stolen\n", "a column 'card'"),
        (b"PK\3\4\0", "CSV UTF-8"),
    ],
)
def test_a_list_that_cannot_be_trusted_is_refused(content, message, tmp_path):
    (tmp_path / "list").write_bytes(content)
    with pytest.raises(DataError, match=message):
        Exclusions.read(Location(str(tmp_path / "list")), ["card"], [])
