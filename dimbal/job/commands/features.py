"""`dimbal features`: a job's input with its history features."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal import events
from dimbal.engine import compute, task, tree_reduce
from dimbal.errors import JobError
from dimbal.job.commands.batch import run_to_parquet
from dimbal.job.config.keys import Job
from dimbal.job.stages.history import frame_rows, surveyed
from dimbal.job.stages.predictions import part_name
from dimbal.job.stages.reading import source_and_recipe
from dimbal.job.store.output import Draft
from dimbal.storage import Location


def write_features(job: Job, output: Location, overwrite: bool) -> tuple[int, int]:
    """Write every row, in order. Returns the numbers of rows and of new columns."""
    if not job.history:
        raise JobError('The job has no [[history]] table. Add one, with a key such as by = "card".')

    async def work(draft: Draft) -> tuple[int, int]:
        with events.stage("read"):
            source, recipe = await source_and_recipe(job, draft.scratch)
        assert recipe
        size = frame_rows(source, recipe, len(source.schema))
        with events.stage("history"):
            history = await surveyed(source, recipe, size)
            features = await history.features(draft.scratch / "history")
        events.note(
            f"The windows of rows before {recipe.clock.spelt(history.complete_from)} reach back before the "
            "data's start. Leave those rows out of training."
        )
        frames, categories = source.frames(source.schema.names, size), tuple(source.dictionary_columns)
        parts = [
            task("publish", _write, *pair, categories, i * size, draft.parts / part_name(i), is_source=True)
            for i, pair in enumerate(zip(frames, features, strict=True))
        ]
        with events.stage("publish"):
            return await compute(tree_reduce("publish", sum, parts)), len(recipe.names)

    return run_to_parquet(job.data, job.cluster, output, overwrite, work)


def _write(
    frame: pd.DataFrame, features: pd.DataFrame, categories: Sequence[str], first_row: int, file: Location
) -> int:
    columns = {name: pa.array(values) for name, values in frame.items()}
    columns |= {name: columns[name].dictionary_encode() for name in categories}
    added = {name: values.to_numpy() for name, values in features.items()}
    added["_row"] = np.arange(first_row, first_row + len(frame))
    table = pa.table(columns | added)
    # Parquet is quicker to write for columns that are declared to have no nulls.
    schema = pa.schema([column.with_nullable(column.name not in added) for column in table.schema])
    file.write_parquet(pa.table(table.columns, schema=schema))
    return len(frame)
