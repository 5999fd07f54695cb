"""The metrics that need a calibration and a threshold, from sums that take one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dimbal.engine import compute
from dimbal.kernels.scores import outcome_sums
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.confusion import as_json, from_confusion
from dimbal.metrics.context import MetricContext
from dimbal.metrics.histogram import amounts_of
from dimbal.metrics.threshold import Threshold, predict
from dimbal.metrics.two_pass import OnePass
from dimbal.table.block import WEIGHT, Block
from dimbal.table.table import Table

DecisionRule = tuple[Calibration, Threshold | None]  # turns raw scores into probabilities and classes
Sums = dict[str, Any]


async def outcomes(scored: Table, rules: Sequence[DecisionRule]) -> list[Sums]:
    return await compute(scored.reduce("evaluate", _sums_by_rule, _add_by_rule, rules))


@dataclass(frozen=True)
class Outcomes(OnePass):
    """One rule's sums, as a measure."""

    rule: DecisionRule

    def count(self, block: Block, found: None) -> Sums:
        return _sums(block, *self.rule)

    def merge(self, counted: Sequence[Sums]) -> Sums:
        return add_sums(counted)

    def finish(self, found: None, counted: Sums) -> Sums:
        return counted


def add_sums(parts: Sequence[Sums]) -> Sums:
    return {name: sum(part[name] for part in parts) for name in parts[0]}


def from_outcomes(sums: Sums, classes: Sequence[Any], context: MetricContext) -> dict[str, Any]:
    confusion = sums["confusion"]
    rates = as_json(rates_of(sums, confusion.sum(), context))
    return from_confusion(confusion, classes, context.positive) | rates


@np.errstate(invalid="ignore", divide="ignore")
def rates_of(sums: Sums, total: Any, context: MetricContext) -> dict[str, Any]:
    """The metrics that the confusion matrix does not give. The sums may be arrays of replicates."""
    rates = {name: np.divide(sums[name], total) for name in ("log_loss", "brier", "mean_score")}
    if context.has_days:
        rates["alerts_per_day"] = np.divide(sums["alerts"], context.n_days or np.nan)
    if context.has_amounts:
        rates["amount_caught"] = np.divide(sums["caught"], sums["amount"])
    return rates


def decide(
    block: Block, calibration: Calibration, threshold: Threshold | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's probabilities, and its predicted class."""
    probabilities = calibration.probabilities(raw := block.to_numpy())
    predicted = predict(raw, calibration, threshold) if threshold else probabilities.argmax(1).astype("int16")
    return probabilities, predicted


def _sums_by_rule(block: Block, rules: Sequence[DecisionRule]) -> list[Sums]:
    return [_sums(block, *rule) for rule in rules]


def _add_by_rule(parts: list[list[Sums]]) -> list[Sums]:
    return [add_sums(of_rule) for of_rule in zip(*parts, strict=True)]


def _sums(block: Block, calibration: Calibration, threshold: Threshold | None) -> Sums:
    positive, weights = calibration.positive, block.weights
    probabilities, predicted = decide(block, calibration, threshold)
    confusion, bands, error, loss = outcome_sums(probabilities, block.labels, predicted, weights, positive)
    sums = {
        "confusion": confusion if WEIGHT in block.extras else confusion.astype(np.int64),
        "rows": len(block),
        "positives": np.count_nonzero(block.labels == positive),
        "alerts": np.count_nonzero(predicted == positive),
        "bands": bands,
        "log_loss": loss,
        "brier": error / (2 if len(confusion) == 2 else 1),
        "mean_score": bands[2].sum(),
    }
    if (amounts := amounts_of(block, positive)) is not None:
        sums |= {"amount": weights @ amounts, "caught": weights @ (amounts * (predicted == positive))}
    return sums
