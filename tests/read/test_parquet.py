import pickle
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dimbal.engine import Capacity, compute, run, task_cache, tree_reduce
from dimbal.engine.backends import Cluster, Threads
from dimbal.errors import DataError
from dimbal.read.listing import list_files
from dimbal.read.pieces import Piece, Request, read_table
from dimbal.storage import Location
from dimbal.table.layout import as_numbers
from tests.read.reading import opening, read, source_of, table_of, write
from tests.tables import finish


@given(
    sizes=st.lists(st.integers(0, 40), min_size=1, max_size=5),
    group_rows=st.integers(1, 30),
    block_rows=st.integers(1, 50),
    filtered=st.booleans(),
)
def test_blocks_are_cut_by_row_number(tmp_path_factory, sizes, group_rows, block_rows, filtered):
    folder, sizes = tmp_path_factory.mktemp("lake"), [3, *sizes]
    rows, keys = np.arange(sum(sizes)), np.repeat(np.arange(len(sizes)), sizes)
    for key in range(len(sizes)):
        own = rows[keys == key]
        write(folder / f"key={key}/part", {"row": own, "third": own % 3}, row_group_size=group_rows)
    source = source_of(folder, folder / "_scratch", [["third", "!=", 1]] if filtered else [])
    expected = pd.DataFrame({"key": keys, "row": rows})[(rows % 3 != 1) | (not filtered)]
    assert source.n_rows == len(expected)
    for columns in (["key", "row"], ["row"], ["key"], []):
        frames = finish(compute(source.frames(columns, block_rows)))
        blocks = [expected[columns][i : i + block_rows] for i in range(0, len(expected), block_rows)]
        assert [frame.to_numpy().tolist() for frame in frames] == [
            block.to_numpy().tolist() for block in blocks
        ]


def test_files_that_differ_get_one_schema(tmp_path):
    first = {
        "n": pa.array([1, None], pa.int8()),
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "late": pa.nulls(2),
        "note": pa.nulls(2, pa.float64()),
        "at": pa.array([0, 1000], pa.timestamp("ms", "Asia/Tokyo")),
    }
    second = {
        "at": pa.array([1], pa.timestamp("us", "UTC")),
        "note": ["hello"],
        "late": [True],
        "kind": pa.array(["c"], pa.large_string()),
        "n": [2**60 + 1],
    }
    write(tmp_path / "1.parquet", first)
    write(tmp_path / "2.parquet", second)
    source = source_of(tmp_path, tmp_path / "_scratch")
    assert source.dictionary_columns == ["kind"]
    assert table_of(source).schema == source.schema
    assert table_of(source).to_pydict() == {
        "n": [1, None, 2**60 + 1],
        "kind": ["a", "b", "c"],
        "late": [None, None, True],
        "note": [None, None, "hello"],
        "at": [datetime.fromtimestamp(seconds, UTC) for seconds in (0, 1, 1e-6)],
    }


@pytest.mark.parametrize("odd", [{"x": ["1"], "y": [1]}, {"y": [1]}])
def test_a_column_that_disagrees_is_named_with_its_file(tmp_path, odd):
    write(tmp_path / "1.parquet", {"x": [1], "y": [1]})
    write(tmp_path / "2.parquet", odd)
    with pytest.raises(DataError, match=r"Column 'x' is (string in|absent from) \S*2.parquet"):
        source_of(tmp_path, tmp_path / "_scratch")


@pytest.mark.parametrize("kept", [0, 4, -20])
def test_a_truncated_part_is_named_up_front(tmp_path, kept):
    whole = write(tmp_path / "1.parquet", {"x": [1]}).read_bytes()
    (tmp_path / "2.parquet").write_bytes(whole[:kept])
    with pytest.raises(DataError, match=r"2.parquet is cut short"):
        source_of(tmp_path, tmp_path / "_scratch")


def test_only_the_columns_asked_for_are_read(tmp_path):
    path = write(tmp_path / "a.parquet", {"broken": [1, 2], "nested": [{"a": 1, "b": 2}] * 2, "x": [3, 4]})
    path.write_bytes(b"PAR1" + b"\xff" * 16 + path.read_bytes()[20:])
    source = source_of(path, tmp_path / "_scratch")
    assert table_of(source, ["x", "nested"]).to_pydict() == {"x": [3, 4], "nested": [{"a": 1, "b": 2}] * 2}
    with pytest.raises(DataError, match="damaged"):
        table_of(source)
    with pytest.raises(DataError, match="Did you mean 'nested'"):
        source.frames(["nestde"], 10)


def test_what_pandas_saved_is_marked(tmp_path):
    frame = pd.DataFrame({"mcc": pd.Categorical([5411, 742]), "id": [8, 1]})
    frame.set_index("id").to_parquet(tmp_path / "named.parquet", index=True)
    source = source_of(tmp_path / "named.parquet", tmp_path / "_scratch")
    assert (source.dictionary_columns, source.index_columns) == (["mcc"], ["id"])
    frame.to_parquet(tmp_path / "1.pq", index=True)
    assert source_of(tmp_path / "1.pq", tmp_path / "_scratch").index_columns == ["__index_level_0__"]
    frame.to_parquet(tmp_path / "2.pq", index=False)
    assert read(tmp_path / "*.pq").column_names == ["mcc", "id"]


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "zstd", "lz4"])
def test_a_decimal_amount_is_a_number_in_any_codec(tmp_path, codec):
    write(
        tmp_path / "a.parquet",
        {"amount": pa.array([Decimal("12.25"), None], pa.decimal32(6, 2))},
        compression=codec,
    )
    (frame,) = finish(compute(source_of(tmp_path, tmp_path / "_scratch").frames(["amount"], 10)))
    np.testing.assert_array_equal(as_numbers(frame["amount"]), [12.25, np.nan])


@pytest.mark.parametrize(
    ("filters", "room"), [([], Capacity(2, 2, 10**11)), ([["odd", "==", 1]], Capacity(1, 1, 31 * 10**7))]
)
def test_a_huge_row_group_is_regrouped_for_several_workers_or_a_small_one(
    tmp_path, monkeypatch, filters, room
):
    monkeypatch.setattr(Threads, "capacity", lambda _: room)
    rows = np.arange(300_000)
    path = write(tmp_path / "lake/key=7/a.parquet", {"row": rows, "odd": rows % 2})
    source = source_of(tmp_path / "lake", tmp_path / "scratch", filters)
    path.unlink()
    table = table_of(source, block_rows=70_001)
    np.testing.assert_array_equal(table["row"], rows[1::2] if filters else rows)
    assert table["key"].unique().to_pylist() == [7]
    copies = [pq.read_metadata(copy) for copy in (tmp_path / "scratch").rglob("*.parquet")]
    assert max(copy.row_group(0).num_rows for copy in copies) < 70_001


@pytest.fixture
def decoded(monkeypatch):
    """The row groups that Arrow starts to decode."""
    groups = []

    class Spy(pq.ParquetReader):
        def iter_batches(self, batch_size, row_groups, *args, **options):
            groups.extend(row_groups)
            return super().iter_batches(batch_size, row_groups, *args, **options)

        def read_row_groups(self, row_groups, *args, **options):
            groups.extend(row_groups)
            return super().read_row_groups(row_groups, *args, **options)

    monkeypatch.setattr(pq, "ParquetReader", Spy)
    return groups


@pytest.mark.parametrize("filters", [[], [["odd", "==", 1]]])
def test_a_large_row_group_is_decoded_once_for_all_its_blocks(tmp_path, decoded, filters):
    rows = np.arange(1_400_000)
    write(tmp_path / "lake/key=7/a.parquet", {"row": rows, "odd": rows % 2}, row_group_size=700_000)
    source = source_of(tmp_path / "lake", tmp_path / "scratch", filters)
    decoded.clear()
    table = table_of(source, block_rows=170_000)
    np.testing.assert_array_equal(table["row"], rows[1::2] if filters else rows)
    assert table["key"].unique().to_pylist() == [7]
    assert sorted(decoded) == [0, 1]
    assert not (tmp_path / "scratch").exists()


@pytest.mark.parametrize("filters", [[], [["odd", "==", 1]]])
@pytest.mark.parametrize(("group_rows", "stride"), [(1050, 1), (70, 1), (250, 2)])
def test_blocks_in_one_task_share_an_open_row_group(
    tmp_path, monkeypatch, decoded, filters, group_rows, stride
):
    monkeypatch.setattr(Threads, "capacity", lambda _: Capacity(2, 1, 10**11))
    rows = np.arange(12_800)
    write(tmp_path / "lake/key=7/a.parquet", {"row": rows, "odd": rows % 2}, row_group_size=group_rows)
    frames = source_of(tmp_path / "lake", tmp_path / "scratch", filters).frames(["key", "row"], 100)
    decoded.clear()
    found = finish(compute(tree_reduce("test", pd.concat, frames[::stride])))
    expected = (rows[1::2] if filters else rows).reshape(-1, 100)[::stride].ravel()
    assert found.to_numpy().tolist() == [[7, row] for row in expected]
    assert stride > 1 or len(decoded) - len(set(decoded)) < len(frames) / 4
    assert not [file for file in psutil.Process().open_files() if file.path.endswith("a.parquet")]


def test_a_change_while_a_row_group_is_open_is_an_error(tmp_path):
    path = write(tmp_path / "a.parquet", {"x": range(100)})
    file = list_files([Location(str(path))], []).files[0]
    with pytest.raises(DataError, match="changed during the run"), task_cache():
        read_table([Piece(file, 0, 0, 10, 100)], Request(pa.schema({"x": pa.int64()}), {}))
        write(path, {"x": range(200)})


def test_a_sample_is_spread_over_the_rows_whatever_the_files(tmp_path):
    write(tmp_path / "one/a.parquet", {"row": range(1000)})
    write(tmp_path / "many/a.parquet", {"row": range(1000)}, row_group_size=7)
    for lake in ("one", "many"):
        runs = finish(compute(source_of(tmp_path / lake, tmp_path / "scratch").sample(["row"], 100)))
        assert pd.concat(runs)["row"].tolist() == [
            start + i for start in range(0, 1000, 245) for i in range(20)
        ]


def test_a_block_carries_only_its_own_pieces(tmp_path):
    for number in range(100):
        write(tmp_path / f"part-{number}.parquet", {"x": [number]})
    sent = pickle.dumps(source_of(tmp_path, tmp_path / "_scratch").frames(["x"], 2)[10])
    assert sent.count(b".parquet") == 2


def test_s3_credentials_come_from_the_environment(s3, tmp_path, monkeypatch):
    url, options = s3
    (Location(url, options) / "a.parquet").write_parquet(pa.table({"x": [1]}))
    names = {
        "AWS_ENDPOINT_URL": "endpoint_url",
        "AWS_ACCESS_KEY_ID": "key",
        "AWS_SECRET_ACCESS_KEY": "secret",
    }
    for variable, key in names.items():
        monkeypatch.setenv(variable, options[key])
    fresh = Location(url, {"skip_instance_cache": True})
    assert table_of(finish(opening([fresh], scratch=Location(str(tmp_path))))).to_pydict() == {"x": [1]}


def test_workers_read_both_formats_from_s3(s3, client):
    bucket, values = Location(*s3), np.random.default_rng(0).random(20_000)
    for day in (1, 2):
        (bucket / f"lake/day={day}/a.parquet").write_parquet(pa.table({"x": values}))
        (bucket / f"text/day={day}/a.csv").write_bytes("\n".join(["x", *map(str, values)]).encode())
    for path in ("lake", "lake/day=*/*.parquet", "text"):
        source = opening([bucket / path], filters=[["day", "==", 2]], scratch=bucket / "scratch")
        frames = run(compute(run(source, Cluster(client)).frames(["x", "day"], 15_000)), Cluster(client))
        assert pd.concat(frames).to_dict("list") == {"x": values.tolist(), "day": [2] * 20_000}


@pytest.mark.parametrize(
    "name", ["alltypes_tiny_pages", "datapage_v2.snappy", "fixed_length_decimal", "int32_with_null_pages"]
)
def test_other_engines_files_read_as_duckdb_reads_them(datasets, name):
    path = datasets / f"parquet_other_engines/{name}.parquet"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        expected = database.read_parquet(str(path)).to_arrow_table()
    assert read(path).to_pydict() == expected.to_pydict()


def test_sparks_timestamps_and_hadoops_lz4(datasets):
    folder = datasets / "parquet_other_engines"
    assert read(folder / "hadoop_lz4_compressed.parquet")["v11"].to_pylist() == [42.0, 7.7, 42.125, 7.7]
    # The sixth, in the year 290,000, overflowed as Spark wrote it.
    assert read(folder / "int96_from_spark.parquet")["a"][:5].cast("int64").to_pylist() == [
        1704141296123456,
        1704070800000000,
        253402225200000000,
        1735599600000000,
        None,
    ]


def test_the_handbook(datasets, tmp_path):
    assert source_of(datasets / "handbook", tmp_path).n_rows == 737_289
    week = source_of(
        datasets / "handbook", tmp_path, [["day", ">=", "2018-07-25"], ["day", "<=", "2018-07-31"]]
    )
    assert (week.n_files, week.n_rows, sum(table_of(week, ["TX_FRAUD"], 9000)[0].to_pylist())) == (
        7,
        67_240,
        598,
    )
