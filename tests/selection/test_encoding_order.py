import numpy as np
import pandas as pd
import pytest

from dimbal.engine import compute, run
from dimbal.job.config.loading import load_job
from dimbal.job.stages.planning import experiment_of
from dimbal.selection.fitting import prepare_fold
from dimbal.storage import Location


@pytest.mark.parametrize("history", [[], [{"by": "card", "windows": ["1d"]}]], ids=["plain", "history"])
@pytest.mark.parametrize(
    ("split", "by_period"),
    [({"method": "ordered"}, True), ({"column": "is_test"}, True), ({"method": "stratified"}, False)],
    ids=["ordered", "column", "stratified"],
)
def test_the_target_encoding_follows_the_order_of_the_split(tmp_path, split, by_period, history):
    random, n = np.random.default_rng(0), 2000
    rows = {
        "time": pd.date_range("2026-01-01", periods=n, freq="h"),
        "card": random.integers(50, size=n),
        "shop": random.integers(30, size=n).astype(str),
        "amount": random.random(n),
        "is_test": np.arange(n) >= 1500,
        "fraud": random.random(n) < 0.2,
    }
    pd.DataFrame(rows).to_parquet(path := tmp_path / "rows.parquet")
    data = {"path": str(path), "target": "fraud", "time": "time", "categorical": ["shop"]}
    job = load_job({"data": data, "split": split, "history": history, "prepare": {"max_levels": 5}}, {})

    async def parts():
        experiment = await experiment_of(job, Location(str(tmp_path / "scratch")))
        return (await compute((await prepare_fold(experiment, experiment.final)).cross_fitted)).parts

    assert (run(parts()).edges is not None) == by_period
