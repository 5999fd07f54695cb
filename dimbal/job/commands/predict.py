"""`dimbal predict`: scores for the rows of some files."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal import events
from dimbal.cluster.options import ClusterOptions
from dimbal.engine import Constant, compute, task, tree_reduce
from dimbal.history.encoding import times_of
from dimbal.job.commands.batch import run_to_parquet
from dimbal.job.commands.predict_history import with_model_history
from dimbal.job.config.keys import Files
from dimbal.job.stages.predictions import part_name
from dimbal.job.stages.reading import source_of
from dimbal.job.store.output import Draft
from dimbal.job.store.submission import check_output_outside_input
from dimbal.read.roles import check_categories, check_columns
from dimbal.read.uses import Uses
from dimbal.serving import frames
from dimbal.serving.decision import Decision
from dimbal.serving.saved_model import SavedModel
from dimbal.storage import Location
from dimbal.table.block import Block
from dimbal.table.table import rows_per_block


def predict_files(
    model: SavedModel,
    data: Files,
    keep: Sequence[str],
    cluster: ClusterOptions,
    output: Location,
    overwrite: bool,
    earlier: Files | None = None,
) -> int:
    """Score every row. The output also has the `keep` columns, and any ids and target in the data.

    `earlier` holds the rows that history features look back on.
    """
    if earlier and not model.history:
        events.note("The model has no history features, so --history is not read.")
    elif earlier:
        check_output_outside_input(earlier, output)
    uses = _uses(model)

    async def work(draft: Draft) -> int:
        with events.stage("read"):
            files = data.model_copy(update={"csv": data.csv.over(model.index["csv"])})
            source = await source_of(files, uses, draft.scratch)
        frames.check_columns(source.schema.names, model.own_features)
        scored_from, timed = -np.inf, []
        if model.history and not earlier and {*model.features} <= {*source.schema.names}:
            events.note("The data has the model's history features, which are used as they are.")
        elif model.history:
            with events.stage("history"):
                before = earlier and earlier.model_copy(update={"csv": files.csv})
                source, scored_from = await with_model_history(
                    source, data, before, model.history, uses, model.check
                )
            timed = [model.history.recipe.time]
        check_categories(model.layout.levels, source.schema)
        check_columns([("--keep", name) for name in keep], source.schema)
        for name in sorted(set(model.index["ids"]) - set(source.schema.names)):
            events.note(f"The data has no column {name!r}, so the scores do not carry that id.")
        wanted = dict.fromkeys([*model.index["ids"], *keep, model.index["target"]])
        carried = tuple(name for name in wanted if name in source.schema.names and name != "_row")
        size, shared = rows_per_block(source.n_rows, model.scorer.preparation.design.width), Constant(model)
        parts = [
            task(
                "predict",
                _write_scores,
                frame,
                index * size,
                source.n_rows,
                carried,
                scored_from,
                shared,
                draft.parts / part_name(index),
                is_source=True,
            )
            for index, frame in enumerate(source.frames([*model.feature_names_in_, *carried, *timed], size))
        ]
        with events.stage("predict"):
            await compute(task("predict-check", _check, tree_reduce("predict", Block.concat, parts), shared))
        return source.n_rows

    return run_to_parquet(data, cluster, output, overwrite, work)


def _uses(model: SavedModel) -> Uses:
    """CSV cells are read as they were in training."""
    numbers, codes, typed = [*model.layout.numeric], {*model.index["ids"]}, []
    if model.history:
        recipe = model.history.recipe
        numbers += [name for table in recipe.tables for name in table.of or ()]
        codes |= {name for table in recipe.tables for name in (*table.by, *table.distinct)}
        typed = [name for name in model.history.columns if name not in codes]
    levels, commas = model.layout.levels, model.index["decimal_commas"]
    codes -= {*model.features, *numbers}
    return Uses(typed=[*numbers, *typed], codes=codes, numbers=numbers, levels=levels, decimal_commas=commas)


def _write_scores(
    frame: pd.DataFrame,
    first_row: int,
    n_rows: int,
    carried: Sequence[str],
    scored_from: float,
    model: SavedModel,
    file: Location,
) -> Block:
    """Returns this block's sample for the input check, which then needs no pass of its own."""
    decision = Decision(model.calibration, model.decision_threshold, pa.array(model.index["classes"]))
    block = model.encode(frame, first_row)
    is_early = np.zeros(len(frame), bool)
    if model.history and scored_from > -np.inf:
        is_early = times_of(frame, model.history.recipe) < scored_from
    file.write_parquet(decision.table(block.rows, frame[list(carried)], model.score_block(block), is_early))
    sample = model.input_check.sample(block, n_rows)
    return sample.take(~is_early[sample.rows - first_row])


def _check(sample: Block, model: SavedModel) -> None:
    if model.check:
        model.input_check.raise_for_faults(sample, "pass --no-check")
