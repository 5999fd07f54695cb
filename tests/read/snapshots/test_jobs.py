"""A job on a table that has changed gives what it gives on the same rows in plain Parquet."""

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from dimbal import events
from tests.command_line import predicted
from tests.lake import day, job_keys, raw_rows, trained
from tests.read.snapshots.tables import catalog_in

ROWS = raw_rows()
OLD = pa.Table.from_pandas(ROWS[:3000].drop(columns="channel"), preserve_index=False)
NEW = pa.Table.from_pandas(ROWS[3000:], preserve_index=False).select([*OLD.column_names, "channel"])
CURRENT = pa.concat_tables([OLD, NEW], promote_options="default").to_pandas()
CURRENT = CURRENT[CURRENT["shop"] != 20].assign(fraud=CURRENT["fraud"].mask(CURRENT["id"] == 5000, 1))


def delta(folder):
    """The table's path, its version, and a function that commits."""
    write_deltalake(folder, OLD)
    write_deltalake(folder, NEW, mode="append", schema_mode="merge")
    DeltaTable(folder).delete("shop = 20")
    DeltaTable(folder).update({"fraud": "1"}, predicate="id = 5000")
    return str(folder), 3, lambda: DeltaTable(folder).delete("id < 4000")


def iceberg(folder):
    table = catalog_in(folder).create_table("cards.payments", OLD.schema)
    table.append(OLD)
    table.update_schema().union_by_name(NEW.schema).commit()
    table.append(NEW)
    table.delete("shop = 20")
    table.overwrite(pa.Table.from_pandas(CURRENT[CURRENT["id"] == 5000], NEW.schema), "id = 5000")
    return table.location(), table.current_snapshot().snapshot_id, lambda: table.delete("id < 4000")


def scores(run):
    return pd.read_parquet(f"{run.path}/predictions").set_index("id")["score"].sort_index()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    CURRENT.to_parquet(folder / "rows.parquet", index=False)
    return trained(job_keys(folder / "rows.parquet"), folder / "run")


@pytest.mark.parametrize("write", [delta, iceberg])
def test_a_commit_during_the_run_changes_nothing(plain, write, tmp_path, client):
    (tmp_path / "table").mkdir()
    path, version, commit = write(tmp_path / "table")
    with events.listening(lambda event: event["event"] == "job_started" and commit()):
        run = trained(job_keys(path), tmp_path / "run")
    pd.testing.assert_series_equal(scores(run), scores(plain), rtol=1e-6)
    assert run.manifest["snapshot"].items() >= {"format": write.__name__, "version": version}.items()
    assert any(f" {version} of the {write.__name__.title()} table" in note for note in run.metrics["notes"])
    assert str(tmp_path) not in (tmp_path / "run/report.html").read_text()

    one_day = [["time", ">=", str(day(22))], ["time", "<", str(day(23))]]
    options = ["--history", path, "--set", f"data.filters={one_day}", "--set", f"data.version={version}"]
    scored = predicted(run.path, path, tmp_path / "scores", *options).set_index("id")["score"]
    pd.testing.assert_series_equal(scored, scores(plain)[scored.index], rtol=1e-6)
    assert len(scored) == CURRENT["time"].dt.floor("D").eq(day(22)).sum()
