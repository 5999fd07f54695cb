"""`dimbal alerts`: the ranked list that an investigator opens in a spreadsheet.

One pass scores the rows, and sets each block's possible alerts aside in a scratch file. Only their row
numbers, scores, days and keys are gathered and ranked. The rows that make the list then get their reasons.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dimbal import events
from dimbal.engine import Constant, persist
from dimbal.errors import JobError
from dimbal.job.commands.alert_file import AlertColumns, set_aside, write_alerts
from dimbal.job.commands.alert_ranking import CANDIDATE, Ranking, ranks_of
from dimbal.job.commands.batch import run_on_files
from dimbal.job.commands.exclusions import Exclusions
from dimbal.job.commands.scoring import ModelInput, Scored, lazy_reduce_scores
from dimbal.job.config.keys import Files, PredictKeys
from dimbal.job.store.output import Draft, replacing_file
from dimbal.job.store.submission import check_output_outside_input
from dimbal.job.store.trained import TrainedRun
from dimbal.metrics.threshold import predict
from dimbal.read.roles import check_columns
from dimbal.serving.reasons import Reasons
from dimbal.storage import Location
from dimbal.table.block import DAY
from dimbal.table.clock import Clock
from dimbal.table.groups import group_hashes

_FIRST_TRY = 8  # times a day's list: the highest scores that are ranked first


@dataclass(frozen=True)
class AlertOptions:
    top: int | None = None
    per: str | None = None
    exclude: Location | None = None
    keep: Sequence[str] = ()
    reasons: int = 3
    plain: bool = False


def list_alerts(
    run: TrainedRun,
    keys: PredictKeys,
    earlier: Files | None,
    options: AlertOptions,
    output: Location,
    overwrite: bool,
) -> int:
    """Returns the number of alerts."""
    if not output.name.lower().endswith(".csv"):
        raise JobError(f"The alerts are written as CSV, so {output} must end in .csv.")
    for files in filter(None, [keys.data, earlier]):
        check_output_outside_input(files, output, part="")
    model, time, amount = run.model, run.column("time"), run.column("amount")
    cards = [name for name in (run.column("group"), options.per) if name]
    if not run.job:
        events.note("The model is not in its run's folder, so its time, group and amount are not known.")
    if not options.exclude:
        run.note_blocked_groups("List them in a file, and pass it with --exclude.")

    async def work(draft: Draft) -> int:
        read_time = run.time_columns if options.top or run.time_columns[1:] else ()
        rows = await ModelInput.open(model, keys.data, earlier, draft.scratch, time=read_time, codes=cards)
        schema = rows.source.schema
        check_columns([("--keep", name) for name in options.keep], schema)
        check_columns([("--per", options.per)] if options.per else [], schema)
        excluded = Exclusions.read(options.exclude, cards, schema.names) if options.exclude else None
        check_columns([("--exclude", excluded.column)] if excluded else [], schema)
        ids = [name for name in model.index["ids"] if name in schema.names]
        shown = rows.present([*model.index["ids"], time, *cards, amount, *options.keep])
        choice = _Choice(
            Ranking(options.top, bool(options.per)),
            by_threshold=not options.top or bool(keys.threshold),
            days=_days(run, schema) if options.top else None,
            per=options.per,
            excluded=excluded,
            saved=list(dict.fromkeys([*shown, *model.features])),
            folder=draft.scratch / "candidates",
        )
        read = [*shown, *([excluded.column] if excluded else [])]
        with events.stage("predict"):
            merge = choice.ranking.merge
            ranked = await persist(
                lazy_reduce_scores("predict", [rows], read, _choose, merge, Constant(choice))
            )
        with events.stage("explain"):
            columns = AlertColumns(model, shown, not ids, Reasons.of(model, options.reasons), options.plain)
            return await write_alerts(ranked, choice.folder, columns, draft)

    return run_on_files(keys.data, keys.cluster, replacing_file(output, overwrite), work)


def _days(run: TrainedRun, schema: pa.Schema) -> tuple[str, Clock] | None:
    check_columns([("data.time", name) for name in run.time_columns], schema)
    if (time := run.column("time")) and (clock := Clock.of(schema.field(time).type)).calendar:
        return time, clock
    events.note("The run has no data.time with dates, so --top counts all the rows as one day.")
    return None


@dataclass(frozen=True, eq=False)
class _Choice:
    ranking: Ranking
    by_threshold: bool
    days: tuple[str, Clock] | None  # the time column, if each day has its own list
    per: str | None
    excluded: Exclusions | None
    saved: list[str]  # the columns that are set aside
    folder: Location


def _choose(scored: Scored, choice: _Choice) -> np.ndarray:
    """The block's rows that may be alerts."""
    model, frame, top = scored.model, scored.frame, choice.ranking.top
    positive, first_row = model.calibration.positive, int(scored.block.rows[0])
    scores, is_open = scored.log_odds[:, 0], ~scored.unscored
    if not model.decision_threshold:
        scores = model.calibration.probabilities(scored.log_odds)[:, positive]
    if choice.by_threshold:
        is_open &= predict(scored.log_odds, model.calibration, model.decision_threshold) == positive
    days = choice.days[1].extras(frame[choice.days[0]])[DAY] if choice.days else np.zeros(len(frame), int)

    def best(marked: np.ndarray) -> np.ndarray:
        at = np.flatnonzero(marked)
        if choice.excluded:
            at = at[~choice.excluded.among(frame[choice.excluded.column].take(at))]
        found = np.zeros(len(at), CANDIDATE)
        found["row"], found["score"], found["day"] = first_row + at, scores[at], days[at]
        if choice.per:
            found["key"] = group_hashes(frame[choice.per].take(at), first_row)
        return choice.ranking.best(found)

    if top and (count := _FIRST_TRY * top * (int(np.ptp(days)) + 1)) < len(scores):
        # On a day whose list the highest scores fill, no other row needs to be sorted.
        is_high = scores >= np.partition(scores, -count)[-count]
        first = best(is_open & is_high)
        is_open &= is_high | ~np.isin(days, first["day"][ranks_of(first) == top])
    if len(chosen := best(is_open)):
        set_aside(scored, np.sort(chosen["row"]), choice.saved, choice.folder)
    return chosen
