"""Each assumption about Dask's private parts, against the installed Dask."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from dimbal.containers.dask_internals import have_one_origin, partition_graph, shuffles_on_disk

ROWS = pd.DataFrame(np.arange(240).reshape(24, 10)).add_prefix("x")


@pytest.fixture
def frame():
    return dd.from_pandas(ROWS, npartitions=4)


def test_an_arrays_partitions_hold_whole_rows():
    parts = dask.get(*partition_graph(da.from_array(ROWS.to_numpy(), chunks=(8, 3))))
    np.testing.assert_array_equal(parts, np.split(ROWS.to_numpy(), 3))


@pytest.mark.parametrize("columns", [["x0"], list(ROWS)])
def test_a_frames_partitions_are_the_same_for_any_choice_of_columns(frame, columns, tmp_path):
    frame.to_parquet(tmp_path)
    parts = dask.get(*partition_graph(dd.read_parquet(tmp_path)[columns] + 0))
    assert [len(part) for part in parts] == [6] * 4
    pd.testing.assert_frame_equal(pd.concat(parts), ROWS[columns], check_names=False, check_column_type=False)


@pytest.mark.parametrize(("method", "is_on_disk"), [(None, False), ("tasks", False), ("disk", True)])
def test_a_shuffle_is_on_disk_only_if_the_user_asks_for_that(frame, method, is_on_disk):
    graph, _ = partition_graph(frame.shuffle("x0", shuffle_method=method))
    assert shuffles_on_disk(graph) == is_on_disk


def test_frames_have_one_origin_if_their_partitions_match_one_for_one(frame):
    assert have_one_origin([frame.drop(columns="x0"), frame["x0"] > 5])
    assert have_one_origin([frame[["x1"]], frame["x0"] + frame["x2"]])
    assert not have_one_origin([frame, frame.shuffle("x0")["x0"]])
    assert not have_one_origin([frame, dd.from_pandas(ROWS["x0"], npartitions=3)])
