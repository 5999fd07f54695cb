"""`dimbal predict`: scores for the rows of some files."""

from collections.abc import Sequence

from dimbal import events
from dimbal.engine import Constant
from dimbal.job.commands.batch import run_to_parquet
from dimbal.job.commands.scoring import ModelInput, Scored, reduce_scores
from dimbal.job.config.keys import Files, PredictKeys
from dimbal.job.stages.predictions import part_name
from dimbal.job.store.output import Draft
from dimbal.job.store.submission import check_output_outside_input
from dimbal.job.store.trained import TrainedRun
from dimbal.read.roles import check_columns
from dimbal.serving.reasons import Reasons
from dimbal.storage import Location


def predict_files(
    run: TrainedRun,
    keys: PredictKeys,
    earlier: Files | None,
    keep: Sequence[str],
    n_reasons: int,
    output: Location,
    overwrite: bool,
) -> int:
    """Score every row. The output also has the `keep` columns, and any ids and target in the data.

    `earlier` holds the rows that history features look back on.
    """
    model = run.model
    if earlier and model.history:
        check_output_outside_input(earlier, output)
    run.note_blocked_groups("`dimbal alerts --exclude` leaves them out.")

    async def work(draft: Draft) -> int:
        rows = await ModelInput.open(model, keys.data, earlier, draft.scratch)
        check_columns([("--keep", name) for name in keep], rows.source.schema)
        target = {model.index["target"]} & {*rows.source.schema.names}
        carried = rows.present([*model.index["ids"], *keep, *target])
        reasons = Constant(Reasons.of(model, n_reasons)) if n_reasons else None
        with events.stage("predict"):
            return await reduce_scores("predict", [rows], carried, _write, sum, carried, reasons, draft.parts)

    return run_to_parquet(keys.data, keys.cluster, output, overwrite, work)


def _write(scored: Scored, carried: list[str], reasons: Reasons | None, folder: Location) -> int:
    model, frame, block = scored.model, scored.frame, scored.block
    words = reasons.of_predictions(frame, block, scored.log_odds, model.calibration) if reasons else None
    table = model.decision.table(block.rows, frame[carried], scored.log_odds, scored.unscored, words)
    (folder / part_name(scored.number)).write_parquet(table)
    return len(table)
