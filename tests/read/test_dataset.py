from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from dimbal import events
from dimbal.errors import DataError
from dimbal.statistics import survey
from tests.read.reading import dataset_of, write
from tests.tables import collect

X = [0.5, 1.5, 2.5, 3.5]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([0, None, 1, 0], [0, 1]),
        ([0.0, np.nan, 1.0, 0.0], [0, 1]),
        ([False, None, True, False], [False, True]),
        (["No", None, "Yes", "No"], ["No", "Yes"]),
        (["No", "", "Yes", "No"], ["No", "Yes"]),
        (pa.array(["No", None, "Yes", "No"]).dictionary_encode(), ["No", "Yes"]),
        ([Decimal("0.1"), None, Decimal("0.2"), Decimal("0.1")], pytest.approx([0.1, 0.2])),
    ],
)
def test_a_missing_label_is_left_out_and_counted(tmp_path, labels, classes):
    heard = []
    with events.listening(heard.append):
        dataset = dataset_of(tmp_path, {"x": X, "y": labels})
    block = collect(dataset.table())
    assert dataset.classes.labels == classes and dataset.table().class_counts.tolist() == [2, 1]
    assert (block.rows.tolist(), block.labels.tolist()) == ([0, 2, 3], [0, 1, 0])
    assert [event["message"] for event in heard] == ["Left out 1 row with no label in y."]


def test_files_with_their_own_dictionaries_and_types_share_one_vocabulary(tmp_path):
    first = {"y": pa.array([0, 1], pa.int8()), "shop": pa.array(["b", "a"]).dictionary_encode()}
    write(tmp_path / "1.parquet", first | {"amount": [Decimal("1.25"), None]})
    write(tmp_path / "2.parquet", {"amount": pa.nulls(3), "shop": ["c", "b", None], "y": [1, 0, 0]})
    dataset = dataset_of(tmp_path)
    block = collect(dataset.table())
    assert dataset.layout.levels["shop"].tolist() == ["a", "b", "c"]
    assert block.codes[:, 0].tolist() == [2, 1, 3, 2, 0]
    np.testing.assert_array_equal(block.to_numpy()[:, 0], [1.25, *[np.nan] * 4])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1] * 5, "only one class, 1"),
        (pa.nulls(5), "no labels"),
        (np.linspace(0, 1, 50).repeat(10), "50 different values, so it looks continuous"),
        (np.arange(100) * 7, "100 different values, so it looks continuous"),
        (np.arange(1001).repeat(5), "more than 1,000 different values"),
    ],
)
def test_a_target_without_classes_is_refused(tmp_path, labels, message):
    with pytest.raises(DataError, match=message):
        dataset_of(tmp_path, {"x": np.linspace(0, 1, len(labels)), "y": labels})


def test_too_many_levels_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "MAX_LEVELS", 3)
    with pytest.raises(DataError, match="'shop' has more than 3 levels"):
        dataset_of(tmp_path, {"shop": list("abcd"), "y": [0, 1, 0, 1]})


def test_infinite_values_and_bad_weights_are_reported_by_column(tmp_path):
    columns = {"x": X, "up": [1, np.inf, 2, 3], "down": [-np.inf, 1, 2, 3], "y": [0, 1, 0, 1]}
    with pytest.raises(DataError, match=r"Infinite values in column 'up', 'down'\."):
        collect(dataset_of(tmp_path, columns).table())
    with pytest.raises(DataError, match="Weight column 'down'"):
        collect(dataset_of(tmp_path, features=["x"], weight="down").table())
