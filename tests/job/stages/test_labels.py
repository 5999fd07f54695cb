"""Stray labels, near balance, spellings and a spreadsheet's Total row."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest

from dimbal import RandomUnderSampler
from dimbal.errors import DataError
from tests.command_line import QUICK, dimbal, predicted
from tests.read.reading import dataset_of, read, write

SIZE = 1200


def rows_with(labels):
    labels = np.asarray(labels)
    numbers = np.random.default_rng(0).normal(size=(len(labels), 2)) + (labels == labels[0])[:, None]
    return pd.DataFrame(numbers.round(4), columns=["a", "b"]).assign(y=labels)


def saved(frame, file):
    frame.to_csv(file, index=False) if file.suffix == ".csv" else frame.to_parquet(file)
    return file


def submit(data, run, *options):
    log = dimbal("submit", "--data", data, "--target", "y", "--output", run, *QUICK, *options).stderr
    return json.loads((run / "metrics.json").read_text()) | {"log": " ".join(log.split())}


def positive_in(labels, folder, *options):
    data = saved(rows_with(labels), folder / "rows.parquet")
    return tomllib.loads(dimbal("init", data, "--target", "y", *options).stdout)["data"]["positive"]


@pytest.mark.parametrize(
    "counts",
    [
        {-1: 30, 1: 40, 0: 900},
        {2: 6, 1: 40, 0: 900},
        {-1: 15, 1: 200, 0: 900},
        {-1: 15, 1: 40, 0: 900},
        {"frad": 4, "x": 3, "fraud": 90, "fine": 900},
    ],
)
def test_stray_labels_stop_every_command_with_a_remedy_that_works(tmp_path, counts):
    data = saved(rows_with(np.repeat(list(counts), list(counts.values()))), tmp_path / "rows.csv")
    (stray, count), positive = next(iter(counts.items())), list(counts)[-2]
    for command in (
        ["submit", "--dry-run", "--data", data],
        ["init", data],
        ["resample", data, tmp_path / "o"],
    ):
        refusal = " ".join(dimbal(*command, "--target", "y", exit_code=3).stderr.split())
        assert f"{stray!r} in {count} rows" in refusal
    filters = refusal.partition("data.filters = ")[2].partition(". If")[0]
    assert submit(data, tmp_path / "run", "--set", f"data.filters={filters}")["positive"] == str(positive)
    dimbal("init", data, "--target", "y", "--set", f"data.positive={positive}")


@pytest.mark.parametrize(
    ("counts", "positive"),
    [
        ({1: 48, 0: 52}, 1),
        ({1: 52, 0: 48}, 1),
        ({1.0: 55, -1.0: 45}, 1),
        ({True: 52, False: 48}, True),
        ({"Yes": 52, "No": 48}, "Yes"),
        ({1: 70, 0: 30}, 0),
        ({"a": 20, "b": 60, "c": 900}, "a"),
    ],
)
def test_the_default_positive_class(tmp_path, counts, positive):
    assert positive_in(np.repeat(list(counts), list(counts.values())), tmp_path) == positive


@pytest.mark.parametrize("counts", [np.arange(130, 30, -1), np.append(np.full(99, 100), 20)])
def test_class_99_of_100_is_no_placeholder(tmp_path, counts):
    assert positive_in(np.repeat(np.arange(100), counts), tmp_path) == 99


def test_the_log_names_the_positive_class(tmp_path):
    data = saved(rows_with(np.arange(100) < 52), tmp_path / "rows.csv")
    assert "the positive class is True" in submit(data, tmp_path / "run")["log"]
    events = map(json.loads, (tmp_path / "run" / "log.jsonl").read_text().splitlines())
    assert [event["positive"] for event in events if event["event"] == "data"] == ["True"]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(
    "spellings",
    [
        {"fraud": "fraud ", "ok": " \N{FULLWIDTH LATIN CAPITAL LETTER O}K"},
        {"1": "1.0", "0": "0.0"},
        {"Yes": "YES", "no": "no."},
        {"Yes": "yes", "No": "N"},
    ],
)
def test_spellings_give_the_result_of_the_clean_files(tmp_path, suffix, spellings):
    (rare, respelt), common = next(iter(spellings.items())), list(spellings)[1]
    rows = rows_with(np.where(np.arange(SIZE) % 10, common, rare))
    results = []
    for name, changes in (("clean", {}), ("messy", spellings)):
        (tmp_path / name).mkdir()
        saved(rows[:800], tmp_path / name / f"1{suffix}")
        saved(rows[800:].replace({"y": changes}), tmp_path / name / f"2{suffix}")
        options = ["--set", f"data.positive={json.dumps(respelt)}"] if changes else []
        metrics = submit(tmp_path / name, tmp_path / f"{name}-run", *options)
        results.append([metrics[key] for key in ("rows", "positive", "candidates")])
    assert results[0] == results[1]
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(tmp_path / f"{name}-run" / "predictions") for name in ("clean", "messy"))
    )


@pytest.mark.parametrize(
    "labels", [["A+", "A-", "A"], ["-1", "1"], ["1.5", "15", ".5", "5"], ["<=50K", ">50K"]]
)
def test_classes_that_differ_stay_apart(tmp_path, labels):
    dataset = dataset_of(tmp_path, {"x": np.linspace(0, 1, len(labels)), "y": labels})
    assert dataset.classes.labels == sorted(labels)


def test_a_target_that_is_declared_categorical_keeps_its_spellings(tmp_path):
    write(tmp_path / "rows.parquet", {"x": [0.5, 1.5, 2.5, 3.5, 4.5], "y": ["AA", "Aa", "aa", "b", " "]})
    assert dataset_of(tmp_path).classes.labels == ["AA", "b"]
    assert dataset_of(tmp_path, categorical=["y"]).classes.labels == ["AA", "Aa", "aa", "b"]


@pytest.mark.parametrize("labels", [["fraud", "fraud ", "ok"], [1, "1.0", 0], ["Yes", "YES", "No"]])
def test_the_library_refuses_two_spellings_of_a_class(labels):
    with pytest.raises(DataError, match="look like one class"):
        RandomUnderSampler().fit_resample(np.arange(30.0)[:, None], pd.Series(labels * 10, dtype=object))


SALES = "shop,item,amount,y\nnorth,tea,10.5,0\nsouth,jam,20.25,1\nnorth,tea,1000,1\n"


@pytest.mark.parametrize(
    "foot",
    [
        "Total,,1030.75,2",
        ",TOTAL:,1030.75,",
        'Grand Total,,"1,030.75",2',
        ",,,\nSum,,1031,2\nAverage,,343.58,",
        "Total,,,3",
        ",,Total,2",
    ],
)
def test_a_total_row_is_left_out_of_every_file(tmp_path, foot):
    (tmp_path / "clean.csv").write_text(SALES)
    (tmp_path / "total.csv").write_text(f"{SALES}{foot}\n")
    assert read(tmp_path / "total.csv").equals(read(tmp_path / "clean.csv"))
    assert len(read([tmp_path / "total.csv", tmp_path / "clean.csv"])) == 6


@pytest.mark.parametrize(
    "text",
    [
        f"{SALES}Total,fuel,1030.75,0\n",
        "brand,amount,y\nShell,10.5,0\nEsso,20,1\nTotal,15,1\n",
        "brand,amount,y\nTotal,10.5,0\nEsso,20,1\nTotal,,\n",
        "brand,amount\nTotal,10.5\n",
    ],
)
def test_a_real_row_of_a_category_called_total_stays(tmp_path, text):
    (tmp_path / "rows.csv").write_text(text)
    assert len(read(tmp_path / "rows.csv")) == text.count("\n") - 1


def test_a_total_row_is_neither_trained_on_nor_scored(tmp_path):
    rows = rows_with((np.arange(SIZE) % 10 == 0).astype(int))
    rows.insert(0, "shop", np.resize(["north", "south", "west"], SIZE))
    data = saved(rows, tmp_path / "rows.csv")
    data.write_text(data.read_text() + f"Total,{rows.a.sum():.2f},{rows.b.sum():.2f},{rows.y.sum()}\n")
    metrics = submit(data, tmp_path / "run")
    assert (
        metrics["data"]["classes"] == {"0": 1080, "1": 120} and "Left out the 'Total' row" in metrics["log"]
    )
    assert len(predicted(tmp_path / "run", data, tmp_path / "scores")) == SIZE
