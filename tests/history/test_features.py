"""However the rows are cut and wherever they are computed, the features are the same to the last bit."""

import os

import numpy as np
import pandas as pd
import pytest
from distributed import WorkerPlugin

from dimbal.engine import Capacity, Constant, compute, run
from dimbal.engine.backends import Cluster, Threads
from dimbal.errors import JobError
from dimbal.history.features import History
from dimbal.history.options import HistoryOptions
from dimbal.history.recipe import Recipe
from dimbal.history.shards import ROWS_PER_SAMPLE, plan_shards
from dimbal.history.stored import load_features, store_features
from dimbal.storage import Location
from dimbal.table.clock import Clock
from tests.history.reference import random_rows, recipe_of
from tests.history.test_statistics import assert_identical, features

RECIPE = recipe_of("card", ["card", "shop"])
SHARD_ROWS = 5000


def many_rows(is_sorted=False):
    return random_rows(0, 60_000, n_cards=300, span=400, is_sorted=is_sorted)


def cut(frame, size):
    return [Constant(frame[start : start + size]) for start in range(0, len(frame), size)]


async def computed(frames, scratch, earlier=None):
    history = await History.of(RECIPE, frames)
    history = await history.after(earlier) if earlier else history
    return pd.concat(await compute(await history.features(scratch, SHARD_ROWS)))


async def stored(frames, folder):
    return await store_features(await History.of(RECIPE, frames), folder, SHARD_ROWS)


def read(frames):
    frame = pd.concat(run(compute(frames)))
    return frame.astype({name: dtype.numpy_dtype for name, dtype in frame.dtypes.items()})


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("size, has_scratch", [(7001, True), (25_000, False), (60_000, True)])
def test_any_cut_gives_the_same_features(is_sorted, size, has_scratch, tmp_path):
    frame = many_rows(is_sorted)
    frames = [Constant(frame[:0]), *cut(frame, size)]
    result = run(computed(frames, Location(tmp_path) if has_scratch else None), Threads())
    assert_identical(result, features(frame, RECIPE))


def test_a_key_with_a_third_of_the_rows_is_divided():
    async def largest_shard():
        sent, _ = await (await History.of(RECIPE, cut(many_rows(), 9000))).send(None, SHARD_ROWS)
        received = await compute(map(sent.rows.received, range(len(sent.shards))))
        return max(sum((piece["key"] == 0).sum() for piece in pieces) for pieces in received)

    assert 0 < run(largest_shard()) < (many_rows()["card"] == 0).sum() * 0.7


def test_the_last_rows_after_their_history(tmp_path):
    frame = many_rows()
    is_new = frame["time"] >= 250
    # The whole lake may serve as the history.
    result = run(computed(cut(frame[is_new], 3000), Location(tmp_path), cut(frame, 11_000)))
    assert_identical(result, features(frame, RECIPE)[is_new])


def test_hour_and_weekday_are_stored_too(tmp_path):
    frame, tables = many_rows(), [HistoryOptions(by="card"), HistoryOptions(by="shop")]
    frame["time"] = pd.to_datetime(frame["time"], unit="h", utc=True).dt.tz_convert("Europe/Paris")
    recipe = Recipe.resolve(tables, time="time", clock=Clock(True, "Europe/Paris"), hour_and_weekday=True)
    result = run(store_features(run(History.of(recipe, cut(frame, 9000))), Location(tmp_path), SHARD_ROWS))
    result = read(result.frames(recipe.names, 60_000))
    assert_identical(result, features(frame, recipe))
    assert result["time_hour"].tolist() == frame["time"].dt.hour.tolist()
    assert result["time_weekday"].tolist() == frame["time"].dt.day_of_week.tolist()


def test_when_the_windows_are_complete():
    frame = many_rows()
    history = run(History.of(RECIPE, cut(frame[frame["time"] >= 250], 3000)))
    assert history.complete_from == 250 + 45
    history = run(history.after(cut(frame, 11_000)))
    assert (history.complete_from, history.earlier.last) == (-100 + 45, 249)


def test_stored_features_on_workers(client, tmp_path):
    frame, folder = many_rows(), Location(tmp_path)
    assert load_features(RECIPE, folder) is None
    run(stored(cut(frame, 9000), folder), Cluster(client))
    names = RECIPE.names[::-3]
    assert_identical(read(load_features(RECIPE, folder).frames(names, 4001)), features(frame, RECIPE)[names])
    assert sum(stamp.size for stamp in folder.stamps().values()) < 8 * len(frame) * len(RECIPE.names)
    assert load_features(recipe_of("card"), folder) is None
    (tmp_path / "1-3").write_bytes(b"cut short")
    assert load_features(RECIPE, folder) is None


def test_workers_that_die_in_the_shuffle_change_nothing(client, tmp_path):
    class DieOncePerStep(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            for step in "history-send", "history-windows":
                if finish == "memory" and step in str(key) and not (tmp_path / step).exists():
                    (tmp_path / step).touch()
                    os._exit(1)

    frame = many_rows()
    client.register_plugin(DieOncePerStep(), name="die")
    try:
        result = run(stored(cut(frame, 9000), Location(tmp_path / "features")), Cluster(client))
    finally:
        client.wait_for_workers(2)
        client.unregister_worker_plugin("die")
    assert (tmp_path / "history-send").exists() and (tmp_path / "history-windows").exists()
    assert_identical(read(result.frames(RECIPE.names, 60_000)), features(frame, RECIPE))


class TwoSmallWorkers(Threads):
    def capacity(self):
        return Capacity(workers=2, threads=2, worker_memory=2 * 10**9)


def test_the_work_on_a_large_key_is_bounded():
    async def rows_read(span):
        """Of a key with 33 million rows, in shards of half a million."""
        times = np.linspace(0, span, 33_000_000 // ROWS_PER_SAMPLE)
        shards = plan_shards(np.zeros(len(times), int), times, 500_000, RECIPE, RECIPE.tables[0])
        starts = times.searchsorted([*shards.first_times, np.inf])
        return (starts[1:] - starts[shards.first_read]) * ROWS_PER_SAMPLE

    for span in 100 * RECIPE.lookback, 8 * RECIPE.lookback:
        n_read = run(rows_read(span), TwoSmallWorkers())
        assert n_read.sum() < 6 * 33e6 and n_read.max() < 7e6
    with pytest.raises(JobError, match=r"one key's windows.*shorten the windows"):
        run(rows_read(RECIPE.lookback), TwoSmallWorkers())


def test_stored_features_in_object_storage(s3):
    frame = many_rows()[:12_000]
    result = run(stored(cut(frame, 7000), Location(*s3) / "history"))
    names = RECIPE.names[:5]
    assert_identical(read([result.rows(names, 6000, 2000)]), features(frame, RECIPE)[names][6000:8000])
