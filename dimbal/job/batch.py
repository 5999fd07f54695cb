"""`dimbal resample` and `dimbal predict`: from files to Parquet, on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal import events
from dimbal.cluster.health import working_on
from dimbal.cluster.options import ClusterOptions
from dimbal.errors import JobError
from dimbal.job.balanced import write_balanced
from dimbal.job.config import Files, Job
from dimbal.job.output import Draft, replacing
from dimbal.job.predictions import Decision, part_name
from dimbal.job.saved_model import SavedModel
from dimbal.job.setup import dataset_of, source_of
from dimbal.job.submission import check_apart, check_unchanged, size_and_first_file
from dimbal.prepare.preparation import Preparation
from dimbal.read.listing import fingerprint
from dimbal.read.roles import check_categories, check_columns
from dimbal.read.uses import Uses
from dimbal.sampling.context import Context
from dimbal.selection.candidates import sampler_choices
from dimbal.selection.experiment import fits_in_memory, settled
from dimbal.selection.fitting import counts_by_label
from dimbal.storage import Location
from dimbal.table import lazy
from dimbal.table.block import RECORDS, Block
from dimbal.table.lazy import Held, tree
from dimbal.table.rounds import Algorithm, compute, run
from dimbal.table.table import rows_per_block

T = TypeVar("T")


def resample(job: Job, output: Location, overwrite: bool) -> dict[str, int]:
    """Resample all the rows with the job's samplers in turn. Returns the rows written, by class."""
    first, *later = job.samplers
    sampler, *others = sampler_choices([first | {"then": [*first.get("then", ()), *later]}])
    if others:
        raise JobError(
            "resample writes one data set, so it cannot take a grid. Use dimbal submit to compare."
        )

    async def work(draft: Draft) -> dict[str, int]:
        dataset = await dataset_of(job, draft.scratch)
        sampler.built.expected_counts(dataset.classes.counts.sum(axis=0), dataset.classes.labels)
        with events.stage("prepare"):
            keep = fits_in_memory(
                dataset.source.n_rows * (dataset.bytes_per_row + 8 * len(dataset.source.schema))
            )
            table = await settled(
                "read", keep, dataset.table(with_records=True).map(Block.only_extras, RECORDS)
            )
            space = (await Preparation.fit(table, dataset.layout, job.prepare)).space
        with events.stage("resample"):
            rows = await sampler.built.resample(
                table, Context(space, job.seed, len(dataset.layout.levels), unattended=True)
            )
        with events.stage("publish"):
            await write_balanced(rows, dataset, job.seed, draft.parts)
        return counts_by_label(rows)

    return _to_parquet(job.data, job.cluster, output, overwrite, work)


def predict(
    model: SavedModel,
    data: Files,
    keep: Sequence[str],
    cluster: ClusterOptions,
    output: Location,
    overwrite: bool,
) -> int:
    """Score every row. The job's ids and target come along where the data has them, and so does `keep`."""

    async def work(draft: Draft) -> int:
        with events.stage("read"):
            files = data.model_copy(update={"csv": data.csv.over(model.index["csv"])})
            numeric, ids = model.layout.numeric, {*model.index["ids"]} - {*model.feature_names_in_}
            levels, commas = model.layout.levels, model.index["decimal_commas"]
            uses = Uses(typed=numeric, codes=ids, numbers=numeric, levels=levels, decimal_commas=commas)
            source = await source_of(files, uses, draft.scratch)
        model.check_columns(source.schema.names)
        check_categories(model.layout.levels, source.schema)
        check_columns([("--keep", name) for name in keep], source.schema)
        for name in sorted(set(model.index["ids"]) - set(source.schema.names)):
            events.note(f"The data has no column {name!r}, so the scores do not carry that id.")
        wanted = dict.fromkeys([*model.index["ids"], *keep, model.index["target"]])
        carried = tuple(name for name in wanted if name in source.schema.names and name != "_row")
        size, held = rows_per_block(source.n_rows, model.scorer.preparation.design.width), Held(model)
        parts = [
            lazy.source(
                "predict", _write_scores, frame, index * size, carried, held, draft.parts / part_name(index)
            )
            for index, frame in enumerate(source.frames([*model.feature_names_in_, *carried], size))
        ]
        with events.stage("predict"):
            return await compute(tree("predict", sum, parts))

    return _to_parquet(data, cluster, output, overwrite, work)


def _to_parquet(
    data: Files,
    cluster: ClusterOptions,
    output: Location,
    overwrite: bool,
    work: Callable[[Draft], Algorithm[T]],
) -> T:
    check_apart(data, output)
    before = fingerprint(data.locations, data.filters)
    n_bytes, first_file = size_and_first_file(data)
    with (
        replacing(output, overwrite) as draft,
        working_on(cluster, n_bytes, [first_file, draft.marker], draft.lease.check) as backend,
    ):
        result = run(work(draft), backend)
        check_unchanged(data, before)
        return result


def _write_scores(
    frame: pd.DataFrame, first_row: int, carried: Sequence[str], model: SavedModel, file: Any
) -> int:
    decision = Decision(model.calibration, model.cut, pa.array(model.index["classes"]))
    rows = np.arange(first_row, first_row + len(frame))
    file.write_parquet(decision.table(rows, frame[list(carried)], model.log_odds(frame)))
    return len(frame)
