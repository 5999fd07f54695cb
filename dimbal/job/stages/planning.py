"""Plans a job's experiment: its candidates, splits and metrics."""

from typing import Any

from dimbal import events
from dimbal.errors import JobError
from dimbal.job.config.keys import DEFAULT_TEST_SHARE, Job
from dimbal.job.stages.reading import dataset_and_history, positive_index
from dimbal.metrics.context import DEFAULT_FALSE_POSITIVE_RATE, MetricContext
from dimbal.read.dataset import Dataset
from dimbal.read.roles import check_columns
from dimbal.read.sentinels import find_sentinels, note_sentinels
from dimbal.selection.candidates import candidates_of
from dimbal.selection.experiment import EvaluationProtocol, Experiment, plan_experiment
from dimbal.selection.leaks import check_leaks
from dimbal.selection.memory import check_memory
from dimbal.split.at_random import Stratified, Unstratified
from dimbal.split.base import Splitter
from dimbal.split.by_group import Grouped
from dimbal.split.by_order import Marked, Ordered
from dimbal.split.by_time import Timed
from dimbal.split.warm_up import AfterWarmUp, WarmUp
from dimbal.storage import Location
from dimbal.table.clock import Clock
from dimbal.table.table import Table

_ALERTS_PER_DAY = 100


async def experiment_of(job: Job, scratch: Location) -> Experiment:
    dataset, computed = await dataset_and_history(job, scratch)
    candidates = candidates_of(job.samplers, job.models)
    events.emit("planned", candidates=len(candidates))
    with events.stage("split"):
        warm_up = WarmUp(computed.complete_from, computed.history.recipe.clock) if computed else None
        history = computed.history if computed else None
        experiment = await plan_experiment(dataset, protocol_of(job, dataset, warm_up), candidates, history)
        check_memory(experiment)
        await check_leaks(experiment)
    return experiment


async def check_sentinels(experiment: Experiment) -> None:
    """Run it together with the first fits, whose pass it shares."""
    rows = Table.concat([experiment.final.train, experiment.final.held_out])
    note_sentinels(await find_sentinels(experiment.dataset, rows))


def protocol_of(job: Job, dataset: Dataset, warm_up: WarmUp | None = None) -> EvaluationProtocol:
    has_days = bool(dataset.clock and dataset.clock.calendar)
    for key in ("alerts_per_day", "period"):
        if getattr(job.evaluate, key) and not has_days:
            raise JobError(f"evaluate.{key} counts by day. Set data.time to timestamps or dates.")
    check_columns([("evaluate.by", name) for name in job.evaluate.by], dataset.source.schema)
    of_rule = {job.threshold.rule: job.threshold.value}
    budget = job.evaluate.alerts_per_day or of_rule.get("alerts") or _ALERTS_PER_DAY
    rate = job.evaluate.false_positive_rate or of_rule.get("false_positive_rate")
    context = MetricContext(
        positive=positive_index(job.data.positive, dataset),
        alerts_per_day=budget if has_days else None,
        has_days=has_days,
        has_groups=bool(job.data.group),
        has_amounts=bool(job.data.amount),
        has_weights=bool(job.data.weight),
        false_positive_rate=rate or DEFAULT_FALSE_POSITIVE_RATE,
    )
    if len(dataset.classes.labels) > 2 and job.threshold.rule != "f1":
        raise JobError(
            "[threshold] needs two classes: with more, the most probable one is predicted. Remove it."
        )
    job.threshold.check(context)
    metrics: list[str | None] = [job.cv.select_by]
    if job.gate:
        metrics += [job.gate.metric, *(key.partition("_")[2] for key in job.gate.model_extra or ())]
    for metric in metrics:
        _check_measurable(metric, context)
    splitter, size = (
        _splitter(job, dataset, context.positive, warm_up),
        job.split.test_size or DEFAULT_TEST_SHARE,
    )
    return EvaluationProtocol(
        splitter, size, job.cv.folds, job.prepare, context, job.cv.select_by, job.threshold, job.seed
    )


def _check_measurable(metric: str | None, context: MetricContext) -> None:
    days = context.has_days, "data.time to hold timestamps or dates"
    needs = {
        "precision_at_k": [days],
        "alerts_per_day": [days],
        "group_precision_at_k": [days, (context.has_groups, "data.group")],
        "amount_caught": [(context.has_amounts, "data.amount")],
    }
    for met, need in needs.get(metric or "", ()):
        if not met:
            raise JobError(f"The metric {metric} needs {need}.")


def _splitter(job: Job, dataset: Dataset, positive: int, warm_up: WarmUp | None) -> Splitter:
    split, clock = job.split, dataset.clock
    if job.method == "time" and clock:
        _compare_delay_and_gap(job, clock)
        return Timed(
            test=_window(clock, "split.test", split.test),
            gap=clock.length("split.gap", split.gap) or 0.0,
            train=_window(clock, "split.train", split.train),
            end=clock.instant("split.end", split.end),
            excluded_label=positive if split.exclude_known_groups else None,
            clock=clock,
            warm_up=warm_up,
        )
    at_random = Grouped(job.seed) if job.data.group else Stratified(job.seed)
    splitter = {
        "stratified": Stratified(job.seed),
        "random": Unstratified(job.seed),
        "ordered": Ordered(by_time=bool(clock)),
        "group": Grouped(job.seed),
        "column": Marked(Ordered(by_time=True) if clock else at_random),
    }[job.method]
    return AfterWarmUp(splitter, warm_up) if warm_up else splitter


def _compare_delay_and_gap(job: Job, clock: Clock) -> None:
    delay, gap = (
        clock.length("data.label_delay", job.data.label_delay),
        clock.length("split.gap", job.split.gap) or 0,
    )
    if delay and delay > gap:
        events.note(
            "split.gap is shorter than data.label_delay, so the model learns from labels that would not have "
            "arrived when the test starts. Make the gap as long as the delay."
        )
    elif delay and delay < gap and job.history:
        events.note(
            "data.label_delay is shorter than split.gap, so history features use labels from inside the gap. "
            "The test scores hold only if labels do arrive that soon."
        )


def _window(clock: Clock, name: str, given: Any) -> float | None:
    if (length := clock.length(name, given)) == 0:
        raise JobError(f"{name} must be longer than 0. Lengthen it, or remove it.")
    return length
