"""`report.html`, and its summary for a notebook."""

from dataclasses import dataclass
from html import escape
from typing import Any

from dimbal.metrics.names import HIGHER_IS_BETTER
from dimbal.report import figures
from dimbal.report.charts import Chart
from dimbal.report.confusion import Confusion
from dimbal.report.density import DensityMaps
from dimbal.report.headline import Headline, span
from dimbal.report.numbers import decimals_apart
from dimbal.report.standings import Standings, fold_axis
from dimbal.report.templating import pages
from dimbal.report.thresholds import Thresholds
from dimbal.report.timeline import lanes

_METRICS_BY_PART = 3  # for each segment and period


def render_report(metrics: dict[str, Any], diagnostics: dict[str, Any], manifest: dict[str, Any]) -> str:
    standings, headline = Standings.of(metrics, diagnostics), Headline(metrics, manifest)
    drawn = standings.drawn
    return pages.get_template("report.html").render(
        metrics=metrics,
        manifest=manifest,
        headline=headline,
        standings=standings,
        fold_axis=fold_axis(standings.leaders),
        decimals_apart=decimals_apart,
        span=span,
        higher_is_better=HIGHER_IS_BETTER,
        segment_metrics=headline.scoped_titles(_metrics_by_part(headline, "_at_k", "_per_day")),
        period_metrics=headline.scoped_titles(_metrics_by_part(headline, "_per_day")),
        period_charts=_period_charts(headline) if metrics.get("periods") else [],
        lanes=lanes(metrics),
        ranking_charts=[figures.precision_recall(drawn), figures.roc(drawn)],
        thresholds=Thresholds(headline, standings.best.diagnostics["validation"]),
        calibration_chart=figures.calibration(drawn),
        confusion_of=Confusion.of,
        learning_charts=[
            figures.learning(one.family, [epochs]) for one in drawn if (epochs := one.diagnostics["epochs"])
        ],
        influence=diagnostics["influence"],
        density=DensityMaps.of(standings),
    )


def render_summary(metrics: dict[str, Any], diagnostics: dict[str, Any], manifest: dict[str, Any]) -> str:
    """A fragment with no styles of its own, so that it follows the notebook's theme."""
    return pages.get_template("summary.html").render(
        metrics=metrics,
        manifest=manifest,
        headline=Headline(metrics, manifest),
        standings=Standings.of(metrics, diagnostics),
    )


@dataclass(frozen=True, repr=False)
class Framed:
    """A whole page for a notebook to show in an iframe, so that its styles do not affect the notebook."""

    html: str

    def _repr_html_(self) -> str:
        style = "width:100%;height:720px;border:0;background:white"
        return f'<iframe sandbox title="dimbal report" style="{style}" srcdoc="{escape(self.html)}"></iframe>'


def _metrics_by_part(headline: Headline, *left_out: str) -> list[str]:
    """The leading metrics without those that end in `left_out`. ROC AUC stays only if it is first."""
    first, *others = (name for name in headline.names if not name.endswith(left_out))
    return [first, *(name for name in others if name != "roc_auc")][:_METRICS_BY_PART]


def _period_charts(headline: Headline) -> list[Chart]:
    metrics, names = headline.metrics, _metrics_by_part(headline, "_per_day")
    names.insert(0 if headline.rule_name == "alerts" else len(names), "alerts_per_day")
    levels = {name: ("All test rows", headline.best["test"][name]) for name in names}
    if (rule := headline.best.get("rule")) and rule["metric"] in levels:
        levels[rule["metric"]] = "The rule's aim", headline.rule_value
    return [
        figures.metric_over_time(
            headline.scoped_title(name), name, metrics["periods"], metrics["period"], level
        )
        for name, level in levels.items()
    ]
