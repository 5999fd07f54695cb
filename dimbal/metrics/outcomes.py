"""What calibrated scores and a cut make of the rows: sums from one pass, and the metrics that follow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dimbal.engine import compute
from dimbal.kernels.scores import outcome_sums
from dimbal.metrics.calibration import Calibration
from dimbal.metrics.confusion import from_confusion, ratio
from dimbal.metrics.context import MetricContext
from dimbal.metrics.tally import amounts_of
from dimbal.metrics.threshold import Threshold, predict
from dimbal.table.block import WEIGHT, Block
from dimbal.table.table import Table

View = tuple[Calibration, Threshold | None]  # one way of reading raw scores
Sums = dict[str, Any]


async def outcomes(scored: Table, views: Sequence[View]) -> list[Sums]:
    return await compute(scored.reduce("evaluate", _of_block, _added_by_view, views))


def added(parts: Sequence[Sums]) -> Sums:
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


def _of_block(block: Block, views: Sequence[View]) -> list[Sums]:
    return [_sums(block, *view) for view in views]


def _added_by_view(parts: list[list[Sums]]) -> list[Sums]:
    return [added(own) for own in zip(*parts, strict=True)]


def _sums(block: Block, calibration: Calibration, cut: Threshold | None) -> Sums:
    positive, weights = calibration.positive, block.weights
    probabilities = calibration.probabilities(block.to_numpy())
    predicted = (
        predict(block.to_numpy(), calibration, cut) if cut else probabilities.argmax(1).astype(np.int16)
    )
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
