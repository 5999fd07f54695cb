"""`dimbal predict`: scores for the rows of some files."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from dimbal import events
from dimbal.cluster.options import ClusterOptions
from dimbal.engine import Constant, compute, task, tree_reduce
from dimbal.job.commands.batch import run_to_parquet
from dimbal.job.config.keys import Files
from dimbal.job.stages.predictions import part_name
from dimbal.job.stages.reading import source_of
from dimbal.job.store.output import Draft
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
) -> int:
    """Score every row. The output also has the `keep` columns, and any ids and target in the data."""

    async def work(draft: Draft) -> int:
        with events.stage("read"):
            files = data.model_copy(update={"csv": data.csv.over(model.index["csv"])})
            numeric, ids = model.layout.numeric, {*model.index["ids"]} - {*model.feature_names_in_}
            levels, commas = model.layout.levels, model.index["decimal_commas"]
            uses = Uses(typed=numeric, codes=ids, numbers=numeric, levels=levels, decimal_commas=commas)
            source = await source_of(files, uses, draft.scratch)
        frames.check_columns(source.schema.names, model.features)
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
                shared,
                draft.parts / part_name(index),
                is_source=True,
            )
            for index, frame in enumerate(source.frames([*model.feature_names_in_, *carried], size))
        ]
        with events.stage("predict"):
            await compute(task("predict-check", _check, tree_reduce("predict", Block.concat, parts), shared))
        return source.n_rows

    return run_to_parquet(data, cluster, output, overwrite, work)


def _write_scores(
    frame: pd.DataFrame,
    first_row: int,
    n_rows: int,
    carried: Sequence[str],
    model: SavedModel,
    file: Location,
) -> Block:
    """Returns this block's sample for the input check, which then needs no pass of its own."""
    decision = Decision(model.calibration, model.decision_threshold, pa.array(model.index["classes"]))
    block = model.encode(frame, first_row)
    file.write_parquet(decision.table(block.rows, frame[list(carried)], model.score_block(block)))
    return model.input_check.sample(block, n_rows)


def _check(sample: Block, model: SavedModel) -> None:
    if model.check:
        model.input_check.raise_for_faults(sample, "pass --no-check")
