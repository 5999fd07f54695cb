from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dimbal.errors import DataError, JobError
from tests.read.reading import read, write

_TIMES = [datetime(2027, 1, 1, 12), datetime(2027, 1, 1, 20), datetime(2027, 1, 3), None]


@pytest.fixture(scope="module", params=[1, 4])
def lake(request, tmp_path_factory):
    columns = {
        "row": [0, 1, 2, 3],
        "n": pa.array([1, 2, 3, None], pa.int8()),
        "x": pa.array([0.1, 0.2, float("nan"), None], pa.float32()),
        "amount": pa.array([Decimal("0.1"), Decimal(2), Decimal(30), None], pa.decimal128(38, 18)),
        "code": pa.array(["1", "b", "c", None]).dictionary_encode(),
        "flag": [True, False, True, None],
        "date": [time and time.date() for time in _TIMES],
        "time": pa.array(_TIMES, pa.timestamp("ns")),
        "tokyo": pa.array(_TIMES, pa.timestamp("ms", "Asia/Tokyo")),
        "zero": [-0.0, 0.0, 1.0, None],
        "big": pa.array([0, 2**63 + 1, 2**64 - 1, None], pa.uint64()),
        "long": pa.array([10**20, 10**20 + 1, 10**20 + 2, None], pa.decimal128(21, 0)),
        "nested": [[1]] * 4,
    }
    folder = tmp_path_factory.mktemp("lake")
    write(folder / "day=2027-01-01/a.parquet", columns, row_group_size=request.param)
    return folder


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        (["n", ">=", 2], [1, 2]),
        (["n", "<", "2.5"], [0, 1]),
        (["n", "!=", 2], [0, 2]),
        (["n", "in", [1, 2.5, 1000]], [0]),
        (["n", "not in", [1, 3]], [1]),
        (["x", "==", 0.1], [0]),
        (["x", "!=", 0.1], [1]),
        (["x", "in", [0.2]], [1]),
        (["amount", "<=", 0.1], [0]),
        (["amount", "in", [2, "30"]], [1, 2]),
        (["zero", "in", [0]], [0, 1]),
        (["big", ">", 1], [1, 2]),
        (["big", "<", 2**63 + 2], [0, 1]),
        (["long", ">", 10**20 + 1], [2]),
        (["time", "<", "9999-12-31"], [0, 1, 2]),
        (["code", "=", 1], [0]),
        (["code", "not in", ["b"]], [0, 2]),
        (["flag", "==", True], [0, 2]),
        (["date", ">", "2027-01-01"], [2]),
        (["date", "in", [date(2027, 1, 1)]], [0, 1]),
        (["time", "<", date(2027, 1, 3)], [0, 1]),
        (["time", "in", ["2027-01-01 20:00"]], [1]),
        (["time", ">", "2027-01-01T14:00+01:00"], [1, 2]),
        (["tokyo", ">=", "2027-01-02"], [1, 2]),
        (["tokyo", "in", [datetime(2027, 1, 3, tzinfo=UTC)]], [2]),
        (["day", "in", [date(2027, 1, 1)]], [0, 1, 2, 3]),
    ],
)
def test_values_take_the_columns_type(lake, condition, rows):
    assert read(lake, [condition])["row"].to_pylist() == rows


@pytest.mark.parametrize(
    ("condition", "error", "message"),
    [
        (["amuont", ">", 1], JobError, "Did you mean 'amount'"),
        (["n", "=>", 1], JobError, "no operator '=>'"),
        (["n", "in", 1], JobError, "takes a list"),
        (["n", ">"], JobError, "triples"),
        (["n", ">", "many"], JobError, "holds numbers"),
        (["code", ">", 9], JobError, "holds text"),
        (["day", ">", "01/02/2027"], JobError, "holds dates"),
        (["nested", "==", 1], JobError, "cannot compare"),
        (["n", ">", 3], DataError, "No row passes the filter n > 3"),
        (["day", ">", "2027-01-01"], DataError, "No row passes.*run from 2027-01-01 to 2027-01-01"),
    ],
)
def test_a_bad_filter_says_why(lake, condition, error, message):
    with pytest.raises(error, match=message):
        read(lake, [condition])


def test_pruned_partitions_and_row_groups_are_never_read(tmp_path):
    write(tmp_path / "hour=9/a.parquet", {"x": [9]}).write_bytes(b"damaged")
    path = write(tmp_path / "hour=10/a.parquet", {"x": [1, 2, 3, 4]}, row_group_size=2)
    size = pq.read_metadata(path).row_group(0).column(0).total_compressed_size
    path.write_bytes(b"PAR1" + b"\xff" * size + path.read_bytes()[4 + size :])
    assert read(tmp_path, [["hour", ">", "9"], ["x", ">", 2]])["x"].to_pylist() == [3, 4]
    with pytest.raises(DataError, match="damaged"):
        read(tmp_path, [["hour", ">", "9"], ["x", ">", 1]])
