from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dimbal import GroupKFold
from dimbal.errors import DataError
from dimbal.table.block import GROUP
from dimbal.table.groups import group_hashes
from dimbal.table.table import most_rows_per_block
from tests.read.reading import dataset_of
from tests.tables import collect

CARDS = [123, -5, 0, 1000]


@pytest.mark.parametrize(
    "column",
    [
        *(pd.Series(CARDS).astype(kind) for kind in ("int32", "Int16", "float32", "float64[pyarrow]", "str")),
        pd.Series(CARDS, dtype=float).astype("category"),
        pd.Series(["000123", " -5 ", "00", "1000.0"]),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(CARDS).dictionary_encode())),
        pd.Series(CARDS).astype(str).astype(object),
        pd.Series([123.0, "-5", False, b"1000"]),
        pd.Series(map(Decimal, CARDS), dtype=pd.ArrowDtype(pa.decimal128(9, 2))),
    ],
)
def test_a_card_is_the_same_in_any_type(column):
    assert group_hashes(column, 0).tolist() == group_hashes(pd.Series(CARDS), 0).tolist()


def test_long_cards_keep_every_digit():
    cards = [2**64 - 2, 2**63 + 1, 2**60, 2**60 + 1]
    hashes = group_hashes(pd.Series(cards, dtype="uint64"), 0).tolist()
    assert group_hashes(pd.Series([f"0{card}" for card in cards]), 0).tolist() == hashes
    others = group_hashes(pd.Series([str(2**64 + 2**60), "1.5", "15", "A1", "a1", "", " "]), 0).tolist()
    assert len({*hashes, *others}) == 11


@pytest.mark.parametrize(
    "cards", [np.array([2.0**53]), np.array([2**24], "f4"), np.array([1e17, "a"], object)]
)
def test_floats_that_have_lost_digits_are_refused(cards):
    with pytest.raises(DataError, match=r"'card' holds .* last digits are lost"):
        group_hashes(pd.Series(cards, name="card"), 0)


def test_partitions_of_different_types_keep_a_card_on_one_side():
    rows = np.arange(most_rows_per_block(2))  # Smaller partitions would be joined, and get one type.
    part = pd.DataFrame({"card": rows % 50, "y": rows % 2})
    frame = dd.from_map(part.astype, [{"card": int}, {"card": float}], meta=part, enforce_metadata=False)
    cards = np.tile(part.card, 2)
    for train, test in GroupKFold(3).split(frame, frame.y, frame.card):
        assert not np.intersect1d(cards[np.asarray(train)], cards[np.asarray(test)]).size


def test_a_card_with_leading_zeros_in_one_file_is_one_card(tmp_path):
    for name, width in (("1.csv", 6), ("2.csv", 1)):
        lines = [f"{card:0{width}},{card / 7},{card % 2}\n" for card in range(100, 150)]
        (tmp_path / name).write_text("".join(["card,x,y\n", *lines]))
    groups = collect(dataset_of(tmp_path, group="card").table()).extras[GROUP]
    assert groups[:50].tolist() == groups[50:].tolist()
