"""`report.html`, and its summary for a notebook."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

from dimbal.report import figures
from dimbal.report.confusion import Confusion
from dimbal.report.density import DensityMaps
from dimbal.report.standings import Standings, fold_axis
from dimbal.report.templating import pages

_RECALLS_LISTED = (0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95)


def render_report(metrics: dict[str, Any], diagnostics: dict[str, Any], manifest: dict[str, Any]) -> str:
    standings, rule = Standings.of(metrics, diagnostics), manifest["job"]["threshold"]
    best, drawn = standings.best, standings.drawn
    held_out, fee = best.diagnostics["validation"], rule["value"] if rule["rule"] == "cost" else None
    return pages.get_template("report.html").render(
        metrics=metrics,
        manifest=manifest,
        standings=standings,
        fold_axis=fold_axis(standings.leaders),
        ranking_charts=[figures.precision_recall(drawn), figures.roc(drawn)],
        threshold_charts=figures.against_threshold(held_out, best.metrics["threshold"], fee),
        choices=_choices(held_out, fee),
        calibration_chart=figures.calibration(drawn),
        confusion_of=Confusion.of,
        learning_charts=[
            figures.learning(one.name, [epochs]) for one in drawn if (epochs := one.diagnostics["epochs"])
        ],
        influence=diagnostics["influence"],
        density=DensityMaps.of(standings),
    )


def render_summary(metrics: dict[str, Any], diagnostics: dict[str, Any], manifest: dict[str, Any]) -> str:
    """A fragment with no styles of its own, so that it follows the notebook's theme."""
    standings = Standings.of(metrics, diagnostics)
    return pages.get_template("summary.html").render(metrics=metrics, manifest=manifest, standings=standings)


@dataclass(frozen=True, repr=False)
class Framed:
    """A whole page for a notebook to show in an iframe, so that its styles do not affect the notebook."""

    html: str

    def _repr_html_(self) -> str:
        style = "width:100%;height:720px;border:0;background:white"
        return f'<iframe sandbox title="dimbal report" style="{style}" srcdoc="{escape(self.html)}"></iframe>'


def _choices(curves: Mapping[str, Any], fee: float | None) -> list[dict[str, Any]]:
    """The highest threshold on the curve that reaches each of `_RECALLS_LISTED`."""
    columns = {name: values for name, values in curves.items() if name != "calibration"}
    if fee:
        columns["cost"] = figures.costs(curves, fee)
    points = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    reaching = ([point for point in points if (point["recall"] or 0) >= least] for least in _RECALLS_LISTED)
    return list({above[0]["threshold"]: above[0] for above in reaching if above}.values())
