"""`resample` and `predict` replace their output only when asked, and only with a whole one."""

import pytest

from dimbal.errors import JobError, UnavailableError
from dimbal.job.config.keys import Files
from dimbal.job.store.output import replacing
from dimbal.job.store.submission import check_output_outside_input
from dimbal.storage import Location
from tests.cli.jobs import transactions


def resample(store, *options):
    return [*store.command("resample", "data", "out"), "--target", "fraud", "--id", "id", *options]


def test_resample(dimbal, store):
    dimbal(*resample(store)).ends()
    written, counts = (store / "out").stamps(), store.table("out")["fraud"].value_counts().field("counts")
    assert "_SUCCESS" in written and counts[0] == counts[1]
    dimbal(*resample(store)).ends(2, "--overwrite")
    dimbal(*resample(store, "--overwrite", "--set", "samplers.0.k_neighbors=900")).ends(3)
    assert (store / "out").stamps() == written
    dimbal(*resample(store, "--overwrite", "--sampler", "random_under")).ends()
    assert len(store.table("out")) == 2 * sum(store.table("data")["fraud"].to_pylist())
    assert (store / "out").stamps().keys() & written.keys() == {"_SUCCESS"}


def test_predict(dimbal, store, cluster):
    dimbal(*store.submit(), *cluster.flags).ends()
    predict = store.command("predict", "run", "data", "out")
    dimbal(*predict, *cluster.flags).ends()
    tested = store.table("run/predictions").to_pandas()
    scored = store.table("out").to_pandas().set_index("id").loc[tested["id"]]
    assert scored["score"].tolist() == pytest.approx(tested["score"].tolist())
    dimbal(*predict).ends(2, "--overwrite")
    store.filled(rows_per_file=100)
    dimbal(*predict, "--overwrite").ends()
    assert len(store.table("out")) == 200


def test_a_killed_or_disturbed_writer_leaves_the_old_output(dimbal, store):
    dimbal(*resample(store)).ends()
    old = store.table("out")
    again = resample(store, "--overwrite", "--seed", "1")
    writer = dimbal(*again, pause_at=("publish", 1)).paused()
    dimbal(*again).ends(4, "being written")
    writer.kill()
    assert store.table("out") == old and (store / "out/_SUCCESS").exists()

    writer = dimbal(*again, pause_at=("publish", 1)).paused()
    (store / "data/part-2.parquet").write_parquet(transactions(10, 1000))
    writer.resume().ends(3, "changed during the run")
    assert store.table("out") == old and len((store / "out").files()) == 2


def test_other_files_are_never_replaced(dimbal, store):
    (store / "out/part-000000.parquet").write_bytes(b"mine")
    dimbal(*resample(store, "--overwrite")).ends(2, "which dimbal did not write")
    onto_input = [*store.command("resample", "data", "data"), "--target", "fraud", "--overwrite"]
    dimbal(*onto_input).ends(2, "inside the input")
    assert (store / "out/part-000000.parquet").read_bytes() == b"mine" and len(store.table("data")) == 1000


@pytest.mark.parametrize("top", ["/_home", "s3://bucket"])
def test_output_that_a_glob_would_read_is_refused(top):
    def check(source, output):
        check_output_outside_input(Files(path=f"{top}/{source}"), Location(f"{top}/{output}"))

    for source in ("data", "data/*", "data/**/*.parquet", "*/out/*.parquet"):
        with pytest.raises(JobError, match="inside the input"):
            check(source, "data/out")
        check(source, "data/_out")
    for source in ("dat", "data/*.parquet", "data/**/*.csv", "data/day=*", "data/a**"):
        check(source, "data/out")


def test_a_failure_while_moving_in_leaves_the_old_output(store, monkeypatch):
    def write(content):
        with replacing(store / "out[1]", overwrite=True) as draft:
            for name in ("part-000000.parquet", "part-000001.parquet"):
                (draft.parts / name).write_bytes(content)

    def move_only_the_first(part, target, move=Location.move_to):
        if part.name != "part-000000.parquet":
            raise UnavailableError("full")
        move(part, target)

    write(b"old")
    monkeypatch.setattr(Location, "move_to", move_only_the_first)
    with pytest.raises(UnavailableError):
        write(b"new")
    assert [file.read_bytes() for file in (store / "out[1]").files()] == [b"", b"old", b"old"]
