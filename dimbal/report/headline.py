"""What the report, the terminal and a notebook lead with: the metrics that the job is about, and the rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dimbal.metrics.names import CLASS_AVERAGES, OF_POSITIVE_CLASS, TITLES, UNWEIGHTED
from dimbal.report.numbers import (
    SHARES,
    count,
    day,
    decimals_apart,
    figure,
    interval,
    minute,
    percent,
    threshold,
)

_MOST_METRICS, _MOST_COMPARED = 8, 4
_OF_RULE = {
    "alerts": (
        "alerts_per_day",
        "precision_at_k",
        "group_precision_at_k",
        "recall",
        "precision",
        "amount_caught",
    ),
    "precision": ("precision", "recall"),
    "recall": ("recall", "precision"),
    "false_positive_rate": ("false_positive_rate", "recall"),
    "cost": ("amount_caught", "alerts_per_day"),
}
_USUAL = ("average_precision", "roc_auc", "precision", "recall", "amount_caught", "alerts_per_day")
_AIMS = {
    "f1": "the best F1",
    "cost": "the least cost at a fee of {:,.10g} an alert",
    "alerts": "a budget of {:,.10g} alerts a day",
    "fixed": "a fixed threshold of {:g}",
    "precision": "a precision of at least {share}",
    "recall": "a recall of at least {share}",
    "false_positive_rate": "a false-positive rate of at most {share}",
}


@dataclass(frozen=True)
class Finding:
    tone: str  # a class in style.css: good, warn or bad; or "" where there was nothing to meet
    title: str
    details: Sequence[str]


@dataclass(frozen=True)
class Headline:
    """Runs of format 1 lack the intervals, the windows and the rule's outcome."""

    metrics: Mapping[str, Any]
    manifest: Mapping[str, Any]

    @cached_property
    def best(self) -> Mapping[str, Any]:
        return next(one for one in self.metrics["candidates"] if one["name"] == self.metrics["best"])

    @property
    def is_binary(self) -> bool:
        return self.best["threshold"] is not None

    @property
    def weight(self) -> str | None:
        return self.manifest["job"]["data"].get("weight")

    @property
    def rule_name(self) -> str:
        return self.manifest["job"]["threshold"]["rule"]

    @property
    def rule_value(self) -> float | None:
        given = (self.best.get("rule") or self.manifest["job"]["threshold"])["value"]
        return given or (self._setting("alerts_per_day") if self.rule_name == "alerts" else None)

    @cached_property
    def names(self) -> list[str]:
        """The metrics of the threshold rule, then those that choose and gate the model, then the usual."""
        gate = self.manifest["job"]["gate"] or {}
        gated = [gate.get("metric"), *(key.partition("_")[2] for key in gate)]
        wanted = [*_OF_RULE.get(self.rule_name, ()), self.metrics["select_by"], *gated, *_USUAL]
        wanted += ["recall_at_fpr", "f1"]
        names = [name for name in dict.fromkeys(wanted) if name in TITLES and name in self.best["test"]]
        return names[:_MOST_METRICS]

    @property
    def compared(self) -> list[str]:
        """The test metrics that fit beside each candidate. The deciding one is always among them."""
        deciding = self.metrics["select_by"]
        return list(dict.fromkeys([*self.names[: _MOST_COMPARED - 1], deciding, *self.names]))[
            :_MOST_COMPARED
        ]

    def title(self, metric: str) -> str:
        """The metric's name, with the budget or rate at which it is measured."""
        if budget := metric.endswith("_at_k") and self._setting("alerts_per_day"):
            return TITLES[metric].replace("at the alert budget", f"in each day's top {count(budget)}")
        if rate := metric == "recall_at_fpr" and self._setting("false_positive_rate"):
            return f"Recall at {100 * rate:g}% false-positive rate"
        return TITLES[metric]

    def scope(self, metric: str) -> str:
        """Which classes and weights the metric is about, where that is not obvious."""
        scopes = {
            "mean of the classes": not self.is_binary and metric in CLASS_AVERAGES,
            "positive class only": not self.is_binary and metric in OF_POSITIVE_CLASS,
            "not weighted" if metric in UNWEIGHTED else "weighted": self.weight,
        }
        return ", ".join(scope for scope, holds in scopes.items() if holds)

    def scoped_title(self, metric: str) -> str:
        return f"{self.title(metric)} ({scope})" if (scope := self.scope(metric)) else self.title(metric)

    def scoped_titles(self, metrics: Sequence[str]) -> dict[str, str]:
        return {metric: self.scoped_title(metric) for metric in metrics}

    def interval(self, metric: str) -> str:
        return interval((self.best.get("test_intervals") or {}).get(metric), metric)

    @property
    def positives(self) -> str:
        """How common the positive class is, to follow its name in a sentence."""
        rows = self.metrics["rows"]["test"]
        n, total = rows[self.metrics["positive"]], sum(rows.values())
        by_weight = f", and {percent(self.best['test']['positive_rate'])} of their weight" * bool(self.weight)
        return f"{n:,} of the {total:,} test rows ({percent(n / total)}){by_weight}"

    @property
    def training(self) -> list[str]:
        """Sentences on what the model saw, and on which model ships."""
        sentences, windows, refit = [], self.metrics.get("windows"), self.metrics.get("refit")
        if windows:
            train, test = span(windows["train"]), span(windows["test"])
            is_dated = isinstance(windows["test"]["last"], str)
            rows = "rows" if is_dated else f"rows with {self.manifest['job']['data']['time']}"
            sentences.append(
                f"The model was trained on {rows} from {train}, and tested on {rows} from {test}."
            )
            if not windows["in_order"]:
                sentences.append("These overlap, so the test does not show how it does on later rows.")
        if refit:
            until = "" if refit["last"] is None else f" up to {day(refit['last'])}"
            cut = f", and has a threshold of {threshold(refit['threshold'])}" if self.is_binary else ""
            sentences.append(
                f"The shipped model was trained again on {sum(refit['rows'].values()):,} rows{until}{cut}. "
                "It has no test of its own: every other figure here is of the model in tested_model/."
            )
        elif windows:
            sentences.append(f"The shipped model saw no row after {day(windows['trained_until'])}.")
        return sentences

    @cached_property
    def rule(self) -> Finding | None:
        """What the threshold was to achieve, and whether it did."""
        if not self.is_binary:
            return None
        value, outcome = self.rule_value, self.best.get("rule") or {}
        aim = _AIMS[self.rule_name].format(value or 0, share=f"{100 * (value or 0):g}%")
        asked, chosen = f"The job asks for {aim}.", threshold(self.best["threshold"])
        notes = [outcome["note"]] if outcome.get("note") else []
        if not (metric := outcome.get("metric")):
            return Finding("warn" if notes else "", "", [f"{asked} The threshold is {chosen}.", *notes])
        on_folds, on_test = outcome["validation"], outcome["test"]
        reached = [_beside(side["value"], value, metric) for side in (on_folds, on_test)]
        details = [
            f"{asked} The threshold, {chosen}, gives {reached[0]} on the validation rows and "
            f"{reached[1]} on the test rows.",
            *notes,
        ]
        missed = " and ".join(side for side in ("validation", "test") if not outcome[side]["met"])
        if not missed:
            return Finding("warn" if notes else "good", "The threshold rule was met.", details)
        if on_folds["met"] and on_test["within_chance"]:
            title = "The threshold rule was missed on the test rows, but by no more than chance."
            return Finding("warn", title, details)
        return Finding("bad", f"The threshold rule was missed on the {missed} rows.", details)

    @property
    def gate(self) -> Finding | None:
        if not (gate := self.manifest["gate"]):
            return None
        details = [
            f"{'Met' if one['passed'] else 'Not met'}: {self._in_words(one)}." for one in gate["checks"]
        ]
        details += gate.get("skipped", [])
        if not gate["passed"]:
            return Finding("bad", "The gate failed, so this model is not promoted.", details)
        if not gate["checks"]:
            return Finding(
                "warn", "The gate checked none of this model's figures, and let it through.", details
            )
        return Finding("warn" if gate.get("skipped") else "good", "The gate passed.", details)

    def _in_words(self, check: Mapping[str, Any]) -> str:
        if check.get("value") is None or check.get("promoted_value", 0) is None:
            return check["message"]
        metric, limit, side = check["metric"], check["limit"], check["key"].partition("_")[0]
        stated = f"{100 * limit:g}%" if metric in SHARES else f"{limit:g}"
        if check["key"] == "max_drop":
            decimals = decimals_apart([check["value"], check["promoted_value"]])
            new, old = (figure(check[key], metric, decimals) for key in ("value", "promoted_value"))
            whose = "run's tested model's" if check.get("of_tested_model") else "model's"
            return (
                f"{self.scoped_title(metric)} is {new} against the promoted {whose} {old}, on "
                f"{check['rows']:,} rows later than its training, and may be worse by at most "
                f"{stated.replace('%', ' points')}"
            )
        return (
            f"{self.scoped_title(metric)} is {_beside(check['value'], limit, metric)} on the test rows, and "
            f"must be at {'least' if side == 'min' else 'most'} {stated}"
        )

    def _setting(self, key: str) -> float | None:
        return self.metrics.get("evaluation", self.manifest["job"]["evaluate"]).get(key)


def span(window: Mapping[str, Any]) -> str:
    """Its first and last day or, within one day, its first and last minute."""
    written = minute if day(window["first"]) == day(window["last"]) else day
    return f"{written(window['first'])} to {written(window['last'])}"


def _beside(value: float | None, aim: float | None, metric: str) -> str:
    """A near miss must not be rounded onto its aim."""
    if value is None:
        return f"no {TITLES[metric].lower()}"
    looks_equal = figure(value, metric) == figure(aim, metric) and value != aim
    return figure(value, metric, decimals_apart([value, aim]) if looks_equal else None)
