"""`dimbal predict`: scores for the rows of some files."""

from collections.abc import Sequence

import pyarrow as pa

from dimbal import events
from dimbal.cluster.options import ClusterOptions
from dimbal.job.commands.batch import run_to_parquet
from dimbal.job.commands.scoring import ModelInput, Scored, reduce_scores
from dimbal.job.config.keys import Files
from dimbal.job.stages.predictions import part_name
from dimbal.job.store.output import Draft
from dimbal.job.store.submission import check_output_outside_input
from dimbal.read.roles import check_columns
from dimbal.serving.decision import Decision
from dimbal.serving.saved_model import SavedModel
from dimbal.storage import Location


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
    if earlier and model.history:
        check_output_outside_input(earlier, output)

    async def work(draft: Draft) -> int:
        rows = await ModelInput.open(model, data, earlier, draft.scratch)
        schema = rows.source.schema
        check_columns([("--keep", name) for name in keep], schema)
        for name in sorted(set(model.index["ids"]) - set(schema.names)):
            events.note(f"The data has no column {name!r}, so the scores do not carry that id.")
        wanted = dict.fromkeys([*model.index["ids"], *keep, model.index["target"]])
        carried = tuple(name for name in wanted if name in schema.names and name != "_row")
        with events.stage("predict"):
            return await reduce_scores("predict", [rows], carried, _write_scores, sum, carried, draft.parts)

    return run_to_parquet(data, cluster, output, overwrite, work)


def _write_scores(scored: Scored, carried: Sequence[str], folder: Location) -> int:
    model = scored.model
    decision = Decision(model.calibration, model.decision_threshold, pa.array(model.index["classes"]))
    table = decision.table(scored.block.rows, scored.frame[list(carried)], scored.log_odds, scored.unscored)
    (folder / part_name(scored.number)).write_parquet(table)
    return len(table)
