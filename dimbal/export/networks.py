"""The layers of `models/network_layers.py` in a graph, from their stored weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from dimbal.export.graph import Tensor, side_by_side
from dimbal.export.inputs import Prepared
from dimbal.export.scores import against_the_rest

if TYPE_CHECKING:
    from dimbal.models.network_loop import FittedNetwork

Weights = Mapping[str, np.ndarray]


def dense(fitted: FittedNetwork, rows: Prepared) -> Tensor:
    return _dense_layers(rows.matrix.astype(np.float32), fitted)


def embedding(fitted: FittedNetwork, rows: Prepared) -> Tensor:
    weights, parts = fitted.weights, []
    if rows.numbers:
        numbers = side_by_side(rows.numbers).astype(np.float32)
        parts.append(_normalised(numbers, weights, "numeric") if "numeric.weight" in weights else numbers)
    for column, codes in enumerate(rows.codes):
        parts.append(codes.graph.op("Gather", weights[f"embeddings.{column}.weight"], codes).op("Flatten"))
    return _dense_layers(side_by_side(parts), fitted)


def lstm(fitted: FittedNetwork, rows: Prepared) -> Tensor:
    settings = fitted.architecture.settings
    steps = rows.matrix.astype(np.float32).op("Transpose").op("Unsqueeze", [2])
    for layer in range(settings["num_layers"]):
        of_input, of_state, *biases = (
            _in_onnx_order(fitted.weights[f"lstm.{name}_l{layer}"])
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        steps = steps.op("LSTM", of_input, of_state, np.hstack(biases), hidden_size=settings["hidden_size"])
        steps = steps.op("Squeeze", [1])
    return _log_odds(steps.op("Gather", -1), fitted)


def _in_onnx_order(gates: np.ndarray) -> np.ndarray:
    """PyTorch stacks the input, forget, cell and output gates. ONNX has the output gate second."""
    into, forget, cell, out = np.split(gates, 4)
    return np.concatenate([into, out, forget, cell])[None]


def _dense_layers(values: Tensor, fitted: FittedNetwork) -> Tensor:
    weights = fitted.weights
    for position in sorted({int(name.split(".")[1]) for name in weights if name.startswith("hidden.")}):
        layer = f"hidden.{position}"
        if f"{layer}.running_mean" in weights:
            values = _normalised(values, weights, layer)
        else:
            values = _affine(values, weights, layer).op("Relu")
    return _log_odds(values, fitted)


def _log_odds(values: Tensor, fitted: FittedNetwork) -> Tensor:
    margins = _affine(values, fitted.weights, "output").astype(np.float64)
    return against_the_rest(margins, fitted.architecture.n_outputs)


def _affine(values: Tensor, weights: Weights, layer: str) -> Tensor:
    return values @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]


def _normalised(values: Tensor, weights: Weights, layer: str) -> Tensor:
    """ONNX and PyTorch have the same default epsilon."""
    parts = (weights[f"{layer}.{name}"] for name in ("weight", "bias", "running_mean", "running_var"))
    return values.op("BatchNormalization", *parts)
