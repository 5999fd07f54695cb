"""Results for standard output."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from dimbal.metrics.names import TITLES
from dimbal.report.progress import class_counts, data_lines, printable

_SHORT_TITLES = {
    "average_precision": "AP",
    "roc_auc": "ROC AUC",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}
_MOST_CLASS_REPORTS = 6


def print_results(metrics: Mapping[str, Any], folder: str) -> None:
    console = _console()
    console.print("Candidates: * is best on the folds; the last five columns are on the test rows")
    console.print(_comparison(metrics))
    tested = [one for one in metrics["candidates"] if one["test"]]
    if len(tested) > _MOST_CLASS_REPORTS:
        tested = [one for one in tested if one["name"] == metrics["best"]]
    for one in tested:
        rule = "the most probable class (in brackets: uncalibrated)"
        if one["threshold"] is not None:
            rule = f"threshold {one['threshold']:.3g} (in brackets: uncalibrated, at 0.5)"
        console.print(printable(f"{one['name']} on the test rows, at {rule}"))
        console.print(_class_report(one))
    _print_lines([metrics["verdict"], "", f"Run: {folder}", f"Report: {folder}/report.html"])


def print_plan(plan: Mapping[str, Any]) -> None:
    train, test = class_counts(plan["train"]), class_counts(plan["test"])
    need, have = plan["memory_needed"] / 1e9, plan["worker_memory"] / 1e9
    folds = f"{plan['folds']} folds" if plan["folds"] > 1 else "one validation hold-out"
    _print_lines(
        [
            *data_lines(plan),
            f"Model inputs after encoding: {plan['model_inputs']:,}",
            f"Split ({plan['method']}): trains on {train}; tests on {test}",
            f"Candidates, each fitted on {folds} and then on all training rows:",
            *(f"  {name}: up to {rows:,} rows" for name, rows in plan["candidates"].items()),
            f"Distance computations: up to {plan['distances']:,}",
            f"Memory needed per worker: about {need:.2f} GB of {have:.2f} GB",
            f"Would write: {plan['folder']}",
        ]
    )


def _comparison(metrics: Mapping[str, Any]) -> Table:
    metric = metrics["select_by"]
    rows = [
        [
            one["name"] + " *" * (one["name"] == metrics["best"]),
            f"{_number(one['cv'][metric]['mean'])}"
            + f" +/- {_number(one['cv'][metric]['std'])}" * (len(one["cv"][metric]["folds"]) > 1),
            *(_number((one["test"] or {}).get(name)) for name in _SHORT_TITLES),
        ]
        for one in metrics["candidates"]
    ]
    deciding = f"CV {_SHORT_TITLES.get(metric, TITLES[metric])}"
    return _table(["Candidate", deciding, *_SHORT_TITLES.values()], rows)


def _class_report(candidate: Mapping[str, Any]) -> Table:
    raw = candidate["test_uncalibrated"]["per_class"]
    rows = [
        [
            label,
            *(
                f"{_number(scores[key])} ({_number(raw[label][key])})"
                for key in ("precision", "recall", "f1")
            ),
            f"{scores['support']:,.0f}",
        ]
        for label, scores in candidate["test"]["per_class"].items()
    ]
    return _table(["Class", "Precision", "Recall", "F1", "Rows"], rows)


def _print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=True)
    for position, heading in enumerate(headings):
        table.add_column(
            heading, justify="right" if position else "left", no_wrap=bool(position), overflow="fold"
        )
    for row in rows:
        table.add_row(*map(printable, row))
    return table


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
