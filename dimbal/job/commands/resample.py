"""`dimbal resample`: a balanced copy of some files."""

from dimbal import events
from dimbal.engine import capacity, memory
from dimbal.errors import JobError
from dimbal.job.commands.batch import run_to_parquet
from dimbal.job.config.keys import Job
from dimbal.job.stages.balanced import write_balanced
from dimbal.job.stages.reading import dataset_and_history
from dimbal.job.store.output import Draft
from dimbal.selection.candidates import sampler_choices
from dimbal.selection.fitting import counts_by_label
from dimbal.storage import Location
from dimbal.table.block import RECORDS, Block
from dimbal.training.steps import prepare


def resample_files(job: Job, output: Location, overwrite: bool) -> dict[str, int]:
    """Resample all the rows with the job's samplers in turn. Returns the rows written, by class."""
    first, *later = job.samplers
    sampler, *others = sampler_choices([first | {"then": [*first.get("then", ()), *later]}])
    if others:
        raise JobError(
            "resample writes one data set, so it cannot take a grid. Use dimbal submit to compare."
        )

    async def work(draft: Draft) -> dict[str, int]:
        dataset, _ = await dataset_and_history(job, draft.scratch)
        counts = sampler.built.expected_counts(dataset.classes.counts.sum(axis=0), dataset.classes.labels)
        bytes_per_row = dataset.bytes_per_row + 8 * len(dataset.source.schema)  # with the input's columns
        _check_memory(max(int(counts.sum()), dataset.source.n_rows), dataset.block_rows, bytes_per_row)
        with events.stage("prepare"):
            table = dataset.table(with_records=True).map(Block.only_extras, RECORDS)
            table = await table.persist_if_fits("read", dataset.source.n_rows * bytes_per_row)
            real = await prepare(table, dataset.layout, job.prepare, job.seed)
        with events.stage("resample"):
            rows = (await real.resample(sampler.built)).rows
        with events.stage("publish"):
            await write_balanced(rows, dataset, job.seed, draft.parts)
        return counts_by_label(rows)

    return run_to_parquet(job.data, job.cluster, output, overwrite, work)


def _check_memory(n_rows: int, block_rows: int, bytes_per_row: int) -> None:
    have, thread_bytes = capacity(), memory.block_work(min(n_rows, block_rows), bytes_per_row)
    needed = memory.limit_needed(have, -(-n_rows // block_rows), thread_bytes)
    memory.check_limit("Resampling", needed, have.worker_memory, " or fewer threads")
