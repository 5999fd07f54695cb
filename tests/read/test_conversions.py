import pyarrow as pa
import pyarrow.compute as pc
import pytest

from dimbal.errors import DataError
from dimbal.read import source as source_module
from dimbal.read.conversions import Conversion
from tests.read.reading import dataset_of, read, write


async def sums(preview, uses):
    inputs = tuple(map(preview.schema.field, ["year", "x"]))
    return [
        Conversion(pa.field("x", pa.int64()), inputs[1:], pc.negate),
        Conversion(pa.field("sum", pa.int64()), inputs, pc.add),
        Conversion(pa.field("next", pa.int64()), inputs[:1], lambda year: pc.add(year, 1)),
    ]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ([], [9, 8, 19, 18]),
        ([["sum", "<", 19]], [9, 8, 18]),
        ([["x", "<", -1]], [8, 18]),
        ([["next", "==", 21]], [19, 18]),
    ],
)
def test_conversions_take_keys_and_earlier_results_and_filters_see_them(
    tmp_path, monkeypatch, filters, expected
):
    monkeypatch.setattr(source_module, "_CONVERSIONS", [sums])
    for year in (10, 20):
        write(tmp_path / f"year={year}" / "a.parquet", {"x": [1, 2]})
    table = read(tmp_path, filters)
    assert table.column_names == ["x", "year", "sum", "next"]
    assert table["sum"].to_pylist() == expected


def test_binary_is_text_if_it_is_utf8(tmp_path):
    columns = {"y": [b"no", b"yes"] * 20, "city": ["Köln".encode(), None] * 20, "blob": [b"\xff", b"a"] * 20}
    dataset = dataset_of(tmp_path, columns)
    assert list(dataset.classes.labels) == ["no", "yes"]
    assert dataset.layout.levels["city"].tolist() == ["Köln"]
    assert dataset.roles.left_out == {"blob": "nested or binary"}
    assert len(read(tmp_path, [["city", "==", "Köln"]])) == 20


def test_bytes_that_are_not_utf8_beyond_the_sample_are_refused(tmp_path):
    with pytest.raises(DataError, match=r"'city' is read as text, but .* not UTF-8"):
        read(write(tmp_path / "a.parquet", {"city": [b"Bonn"] * 5000 + [b"K\xf6ln"]}))


def test_a_column_whose_first_rows_are_empty_is_converted_too(tmp_path):
    columns = {
        "city": [None] * 5000 + [b"Bonn"],
        "blob": [b""] * 5000 + [b"\xff"],
        "fee": [""] * 5000 + ["$2"],
    }
    table = read(write(tmp_path / "a.parquet", columns))
    assert table[-1:].to_pylist() == [{"city": "Bonn", "blob": b"\xff", "fee": 2}]
