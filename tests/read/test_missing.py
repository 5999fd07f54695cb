from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dimbal.errors import DataError, JobError
from dimbal.job.config.loading import load_job
from dimbal.job.stages.reading import source_of
from dimbal.storage import Location
from tests.read.reading import table_of, write
from tests.tables import finish


def read(path, missing, history=(), **keys):
    data = {"path": str(path), "target": "y", "missing": missing, **keys}
    job = load_job({"data": data, "history": list(history)}, {})
    return table_of(finish(source_of(job.data, job.uses, Location(str(path.parent / "_scratch")))))


def blanked(table):
    return {name for name in table.column_names if table[name].null_count}


def test_a_value_is_found_in_any_type(tmp_path):
    columns = {
        "int": [-999, 1],
        "float32": np.array([-99.9, 1], np.float32),
        "widened": np.array([-99.9, 1], np.float32).astype(float),
        "decimal": [Decimal("-999.00"), Decimal("1.00")],
        "text": [" unknown", "Unknown"],
        "spelt": ["-999.0", "a"],
        "binary": [b"unknown", b"a"],
        "amount": ["-$999.00", "$1.00"],
        "fee": ["unknown", "$1.00"],
        "small": pa.array([0, 25], pa.uint8()),
    }
    table = read(
        write(tmp_path / "a.parquet", columns | {"y": [0, 1], "flag": [False, True]}),
        [-999, "-99.9", "unknown", 0],
    )
    assert blanked(table[:1]) == {*columns} and not blanked(table[1:])


def test_a_word_among_a_csv_column_of_numbers_is_missing(tmp_path):
    pd.DataFrame({"x": ["unknown", 1, -999, 2.5], "y": ["unknown", 1, 1, 1]}).to_csv(
        tmp_path / "a.csv", index=False
    )
    table = read(tmp_path / "a.csv", ["unknown", -999], categorical="y")
    assert table.to_pydict() == {"x": [None, 1, None, 2.5], "y": ["unknown", "1", "1", "1"]}
    pd.DataFrame({"x": ["unknown", "oops", *range(30)], "y": 1}).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(DataError, match="such as 'oops'"):
        read(tmp_path / "a.csv", ["unknown"])


@pytest.fixture
def nines(tmp_path):
    names = "y", "own", "at", "team", "share", "shop", "till", "customer_id", "x", "time_on_site", "bin_id"
    columns = dict.fromkeys(names, np.arange(1000) % 3 + 997) | {"serial": np.arange(1000)}
    return write(tmp_path / "a.parquet", columns)


def test_a_list_spares_labels_ids_times_groups_weights_and_keys(nines):
    history = [{"by": "shop", "distinct": ["till"], "windows": [1]}]
    roles = {"id": "own", "time": "at", "group": "team", "weight": "share", "categorical": ["bin_id", "shop"]}
    assert blanked(read(nines, [999], history, **roles)) == {"x", "time_on_site", "bin_id"}


def test_a_table_touches_exactly_its_columns(nines):
    assert blanked(read(nines, {"y": 999, "customer_id": [998]})) == {"y", "customer_id"}
    with pytest.raises(JobError, match=r"data.missing names 'xx'"):
        read(nines, {"xx": 999})


def test_a_missing_value_passes_no_filter(nines):
    assert set(read(nines, 999, filters=[["x", ">", 997]])["x"].to_pylist()) == {998}


@pytest.mark.parametrize("missing", [True, [[1]], float("nan"), {"x": {"y": 1}}])
def test_only_numbers_and_text_can_be_listed(nines, missing):
    with pytest.raises(JobError, match=r"data.missing.*expected numbers or text"):
        read(nines, missing)
