"""Results for standard output."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from dimbal.report.headline import Headline
from dimbal.report.numbers import UNDEFINED, figure, percent, score
from dimbal.report.progress import class_counts, data_lines, printable, search_times
from dimbal.report.standings import Standings

_MOST_CLASSES = 30
_PAGE_WIDTH = 140  # of tables that go to a file


def print_results(metrics: Mapping[str, Any], manifest: Mapping[str, Any], folder: str) -> None:
    """What the top of the report says. The verdict comes last, where a terminal leaves it in view."""
    headline, standings = Headline(metrics, manifest), Standings.of(metrics, {})
    data, best = metrics["data"], standings.best.family
    weighted = f" Metrics are weighted by {headline.weight}." if headline.weight else ""
    print_lines(
        [
            f"Predicting {data['target']} from {data['rows']:,} rows. "
            f"The positive class, {metrics['positive']}, is {headline.positives}.{weighted}",
            *headline.training,
            *filter(None, [standings.best.rows_used]),
        ]
    )
    _print_comparison(headline, standings)
    _print_classes(f"{best} on the test rows, by class", headline)
    intervals = ["95% interval"] if headline.best.get("test_intervals") else []
    rows = [
        [headline.scoped_title(name), figure(headline.best["test"][name], name)]
        + [headline.interval(name)] * len(intervals)
        for name in headline.names
    ]
    print_table(f"{best} on the test rows", ["Metric", "Value", *intervals], rows)
    print_lines(["", metrics["verdict"]])
    for finding in filter(None, (headline.rule, headline.gate)):
        details = [f"  {detail}" for detail in finding.details]
        print_lines([finding.title, *details] if finding.title else finding.details)
    print_lines(["", f"Run: {folder}", f"Report: {folder}/report.html"])


def print_plan(plan: Mapping[str, Any]) -> None:
    train, test = class_counts(plan["train"]), class_counts(plan["test"])
    need, have = plan["memory_needed"] / 1e9, plan["worker_memory"] / 1e9
    folds = f"{plan['folds']} folds" if plan["folds"] > 1 else "one validation hold-out"
    print_lines(
        [
            *data_lines(plan),
            f"Model inputs after encoding: {plan['model_inputs']:,}",
            f"Split ({plan['method']}): trains on {train}; tests on {test}",
            f"Candidates, each fitted on {folds} and then on all training rows:",
            *(f"  {name}: up to {rows:,} rows" for name, rows in plan["candidates"].items()),
            f"Distance computations: up to {plan['distances']:,}",
            f"Time for neighbour searches: {search_times(plan['search_seconds'])}",
            *(
                f"Not in that time: {name} fits an estimator on one worker, on up to {rows:,} rows"
                for name, rows in plan["on_one_worker"].items()
            ),
            f"Memory needed per worker: about {need:.2f} GB of {have:.2f} GB",
            f"Would write: {plan['folder']}",
        ]
    )


def _print_comparison(headline: Headline, standings: Standings) -> None:
    deciding, rows = headline.metrics["select_by"], []
    for one in standings.leaders:
        mean, std = (figure(one.cv[key], deciding, standings.decimals) for key in ("mean", "std"))
        test = one.metrics["test"]
        rows.append(
            [
                " ".join(filter(None, [*standings.distinction(one), "*" * (one is standings.best)])),
                f"{mean} +/- {std}" if len(one.cv["folds"]) > 1 else mean,
                *(figure(test[name], name) if test else "" for name in headline.compared),
            ]
        )
    headings = [f"Folds:\n{headline.scoped_title(deciding)}"]
    headings += [f"Test:\n{headline.scoped_title(name)}" for name in headline.compared]
    more = f" ({len(standings.rest):,} more are in the report)" if standings.rest else ""
    print_table(f"Candidates, with * for the winner{more}", ["Candidate", *headings], rows)


def _print_classes(title: str, headline: Headline) -> None:
    counts = headline.metrics["rows"]["test"]
    views = [headline.best[view]["per_class"] for view in ("test", "test_uncalibrated")]
    rows = [[label, f"{n:,}"] for label, n in counts.items()][:_MOST_CLASSES]
    for row in rows:
        for scores in (view[row[0]] for view in views):
            row += [percent(scores["precision"]), percent(scores["recall"]), score(scores["f1"])]
    more = f"; {len(counts) - len(rows):,} more are in the report" if len(counts) > len(rows) else ""
    raw = "uncalibrated, at a threshold of 0.5" if headline.is_binary else "uncalibrated"
    headings = ["Class", "Rows", "Precision", "Recall", "F1", "Raw precision", "Raw recall", "Raw F1"]
    print_table(f"{title} (raw is {raw}){more}", headings, rows)


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def print_table(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Names and headings wrap, and numbers do not."""
    width = None if sys.stdout.isatty() else _PAGE_WIDTH
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    room = console.width // (len(headings) + 2)  # for a heading, while the names get three such shares
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, show_edge=False)
    table.add_column(headings[0], overflow="fold")
    for position, heading in enumerate(headings[1:], 1):
        unbroken = [*heading.split(), *(row[position] for row in rows)]
        wanted = min(room - 2, max(map(len, heading.splitlines())))
        table.add_column(heading, justify="right", overflow="fold", width=max(wanted, *map(len, unbroken)))
    for row in rows:
        table.add_row(printable(row[0]), *(cell.replace(UNDEFINED, "-") for cell in row[1:]))
    print_lines(["", title])
    console.print(table)
