"""The metrics that need a calibration and a threshold, from sums that take one pass."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dimbal.engine import compute
from dimbal.kernels.scores import outcome_sums
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.confusion import from_confusion, ratio
from dimbal.metrics.context import MetricContext
from dimbal.metrics.histogram import amounts_of
from dimbal.metrics.threshold import Threshold, predict
from dimbal.table.block import WEIGHT, Block
from dimbal.table.table import Table

DecisionRule = tuple[Calibration, Threshold | None]  # turns raw scores into probabilities and classes
Sums = dict[str, Any]


async def outcomes(scored: Table, rules: Sequence[DecisionRule]) -> list[Sums]:
    return await compute(scored.reduce("evaluate", _sums_by_rule, _add_by_rule, rules))


def add_sums(parts: Sequence[Sums]) -> Sums:
    return {name: sum(part[name] for part in parts) for name in parts[0]}


def from_outcomes(sums: Sums, classes: Sequence[Any], context: MetricContext) -> dict[str, Any]:
    confusion = sums["confusion"]
    metrics = from_confusion(confusion, classes, context.positive)
    metrics |= {name: ratio(sums[name], confusion.sum()) for name in ("log_loss", "brier", "mean_score")}
    if context.has_days:
        metrics["alerts_per_day"] = ratio(sums["alerts"], context.n_days)
    if context.has_amounts:
        metrics["amount_caught"] = ratio(sums["caught"], sums["amount"])
    return metrics


def _sums_by_rule(block: Block, rules: Sequence[DecisionRule]) -> list[Sums]:
    return [_sums(block, *rule) for rule in rules]


def _add_by_rule(parts: list[list[Sums]]) -> list[Sums]:
    return [add_sums(of_rule) for of_rule in zip(*parts, strict=True)]


def _sums(block: Block, calibration: Calibration, threshold: Threshold | None) -> Sums:
    positive, weights, raw = calibration.positive, block.weights, block.to_numpy()
    probabilities = calibration.probabilities(raw)
    predicted = predict(raw, calibration, threshold) if threshold else probabilities.argmax(1).astype("int16")
    confusion, bands, error, loss = outcome_sums(probabilities, block.labels, predicted, weights, positive)
    sums = {
        "confusion": confusion if WEIGHT in block.extras else confusion.astype(np.int64),
        "alerts": np.count_nonzero(predicted == positive),
        "bands": bands,
        "log_loss": loss,
        "brier": error / (2 if len(confusion) == 2 else 1),
        "mean_score": bands[2].sum(),
    }
    if (amounts := amounts_of(block, positive)) is not None:
        sums |= {"amount": weights @ amounts, "caught": weights @ (amounts * (predicted == positive))}
    return sums
