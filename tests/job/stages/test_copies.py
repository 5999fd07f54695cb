"""Rows that are present several times."""

import numpy as np
import pandas as pd
import pytest

from tests.command_line import QUICK, dimbal
from tests.read.reading import dataset_of, read
from tests.tables import collect, finish


def noise(n_rows=3000, width=4):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n_rows, width))).add_prefix("x")
    return frame.assign(y=(rng.random(n_rows) < 0.03).astype(int))


def with_copies(frame, times=10):
    return pd.concat([frame, *[frame[frame.y == 1]] * (times - 1)], ignore_index=True)


def check(frame, folder, *settings, exit_code=0):
    frame.to_parquet(folder / "rows.parquet")
    job = ["--data", folder / "rows.parquet", "--target", "y", "--sampler", "none", "--dry-run"]
    log = dimbal("submit", *job, *(f"--set={setting}" for setting in settings), exit_code=exit_code).stderr
    assert ("copies of training rows" in " ".join(log.split())) == bool(exit_code)


@pytest.mark.parametrize(
    "frame",
    [
        with_copies(noise()),
        with_copies(noise().round(2), times=2),
        with_copies(noise(width=1)),
        with_copies(noise(width=2), times=200),
        pd.concat([noise()] * 2, ignore_index=True),
        with_copies(noise().assign(shop="a", x0=np.nan)),
    ],
)
def test_copies_on_both_sides_stop_the_job(tmp_path, frame):
    check(frame, tmp_path, exit_code=3)
    check(frame, tmp_path, "data.duplicates=keep")


def test_copies_are_found_in_large_data_from_a_few_columns_first(tmp_path):
    frame = noise(180_000, 100).astype(np.float32)
    check(frame, tmp_path)
    check(with_copies(frame, times=2), tmp_path, exit_code=3)


def test_only_a_split_that_parts_copies_is_stopped(tmp_path):
    frame = with_copies(noise().assign(t=np.arange(3000)))
    check(frame, tmp_path, "data.time=t")
    check(frame, tmp_path, "data.group=t")
    check(frame, tmp_path, "data.time=t", "split.method=stratified", exit_code=3)
    check(frame.assign(t=frame.t >= 2000), tmp_path, "split.column=t", exit_code=3)  # in the folds alone


def test_repeats_that_are_few_or_come_by_chance_pass(tmp_path):
    frame, rng = noise(), np.random.default_rng(1)
    amounts = rng.integers(1, 300, len(frame))
    for harmless in (
        pd.concat([frame, frame[frame.y == 1][:3]], ignore_index=True),
        frame.round(),
        with_copies(frame.round().astype(str).assign(y=frame.y)),
        frame.mul(rng.random(len(frame)) < 0.5, axis=0).assign(y=frame.y),
        frame.assign(x0=amounts, x1=np.log(amounts), x2=np.sqrt(amounts), x3=1 / amounts),
    ):
        check(harmless, tmp_path)


@pytest.mark.parametrize(
    ("file", "target"),
    [("creditcard_sample.csv", "Class"), ("mammography.csv", "column6"), ("titanic/train.csv", "Survived")],
)
def test_real_data_passes_until_its_rare_class_is_copied(datasets, tmp_path, file, target):
    frame = read(datasets / file).to_pandas().drop(columns=["Time", "PassengerId", "Name"], errors="ignore")
    frame = frame.assign(y=frame.pop(target).eq(1).astype(int))
    check(frame, tmp_path)
    check(with_copies(frame), tmp_path, exit_code=3)


def test_dropping_copies_gives_the_result_of_the_clean_data(tmp_path):
    results = []
    for name, frame in (("clean", noise()), ("copied", with_copies(noise()))):
        frame.to_parquet(tmp_path / f"{name}.parquet")
        job = ["--data", tmp_path / f"{name}.parquet", "--target", "y", "--output", tmp_path / name, *QUICK]
        dimbal("submit", *job, *["--set=data.duplicates=drop"] * (name == "copied"))
        results.append(pd.read_parquet(tmp_path / name / "predictions"))
    pd.testing.assert_frame_equal(*results)
    assert "duplicates" not in (tmp_path / "clean" / "job.json").read_text()


def test_the_first_of_equal_rows_is_kept_with_its_row_number(tmp_path):
    from dimbal.read.deduplication import find_originals

    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "a": rng.choice([0.0, -0.0, np.nan, 0.1 + 0.2, 0.3, -0.3], 30_000),
            "b": rng.integers(500, size=30_000) / 2,
            "shop": rng.choice(["a", "b", None], 30_000),
            "y": rng.choice([0, 1, np.nan], 30_000),
        }
    )
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=7000)
    expected = frame.dropna(subset="y").drop_duplicates()
    table = dataset_of(tmp_path, duplicates="drop").table()
    assert (
        collect(table).rows.tolist()
        == collect(table.without_features).rows.tolist()
        == expected.index.tolist()
    )
    assert table.class_counts.tolist() == expected.y.value_counts().sort_index().tolist()

    whole = dataset_of(tmp_path).table()
    shuffled = finish(find_originals(whole, run_rows=1))
    assert len(set(shuffled)) > 2
    kept = whole.map(lambda block, originals: originals.among(block), each=shuffled)
    assert collect(kept).rows.tolist() == expected.index.tolist()


def test_init_writes_a_job_that_drops_the_copies(tmp_path):
    for frame, is_copied in ((noise(), False), (with_copies(noise()), True)):
        frame.to_parquet(tmp_path / "rows.parquet")
        text = dimbal("init", tmp_path / "rows.parquet", "--target", "y").stdout
        assert ('duplicates = "drop"' in text) == is_copied and "3,000 labelled rows" in text
    (tmp_path / "job.toml").write_text(text)
    dimbal("submit", tmp_path / "job.toml", "--dry-run")
