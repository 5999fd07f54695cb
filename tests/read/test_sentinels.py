import re

import numpy as np
import pytest

from dimbal.read.sentinels import as_setting, find_sentinels
from tests.command_line import QUICK, dimbal
from tests.read.reading import dataset_of, write
from tests.tables import finish

N = 2000


def with_values(column, *pairs):
    column = column.copy()
    for place, (value, count) in enumerate(pairs):
        column[place : 20 * count : 20] = value
    return column


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_nines_that_lie_far_from_the_other_values_are_named(tmp_path, dtype):
    rng = np.random.default_rng(0)
    normal, prices = rng.normal(size=N), rng.uniform(0, 99, N).round(2)
    columns = {
        "three": with_values(normal, (999999, 3)),
        "both": with_values(normal, (-999, 100), (999999999, 1)),
        "fraction": with_values(normal, (-99.9, 5)),
        "balance": with_values(rng.lognormal(9, 1, N), (-999, 5)),
        "price": with_values(prices, (99.99, 50)),
        "age": rng.integers(0, 100, N),
        "outlier": with_values(normal, (123456, 1)),
        "all": np.full(N, 999),
        "empty": np.full(N, np.nan),
    }
    dataset = dataset_of(tmp_path, {k: v.astype(dtype) for k, v in columns.items()} | {"y": np.arange(N) % 2})
    found = finish(find_sentinels(dataset, dataset.table()))
    assert as_setting(found) == {
        "three": [999999],
        "both": [-999, 999999999],
        "fraction": [-99.9],
        "balance": [-999],
    }
    assert [one.count for one in found] == [3, 100, 1, 5, 5]
    assert str(found[0]).startswith("'three' is 999999 in 3 rows, and otherwise from -3.")


def test_init_and_a_run_name_the_value_and_the_suggestion_ends_that(tmp_path):
    x = with_values(np.random.default_rng(0).normal(size=N), (999999, 3))
    data, job = write(tmp_path / "a.parquet", {"x": x, "y": np.arange(N) % 10 // 9}), tmp_path / "job.toml"
    job.write_text(text := dimbal("init", data, "--target", "y").stdout)
    named = "'x' is 999999 in 3 rows"
    assert named in text and named in dimbal("submit", job, "--dry-run").stderr
    log = dimbal("submit", "--data", data, "--target", "y", *QUICK, "--output", tmp_path / "run").stderr
    assert named in log and 'data.missing = { "x" = [999999] }' in log
    job.write_text(re.sub("# (missing = )", r"\1", text))
    assert named not in dimbal("submit", job, "--dry-run").stderr
