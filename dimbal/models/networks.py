"""The three PyTorch networks' settings. Their layers and loop import torch, so they are in other files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from dimbal.models.base import Fitted, Training, require_extra
from dimbal.models.streaming import Streamed
from dimbal.parameters import Count, NotNegative, Positive
from dimbal.table.design import Design

Dropout = Annotated[float, Field(ge=0, lt=1)]
Decay = NotNegative | Literal["auto"]
Sizes = list[Count] | tuple[Count, ...]

_BATCHES_PER_EPOCH = 128
_BATCH_SIZES = 32, 1024


class Network(Streamed):
    """A PyTorch network, trained by Adam on cross-entropy.

    Parameters
    ----------
    epochs : int
        The most passes over the rows.
    batch_size : int or "auto"
        The rows in a batch. ``"auto"`` aims at 128 batches an epoch, of 32 to 1,024 rows each.
    learning_rate : float
        Adam's step size.
    weight_decay : float or "auto"
        The strength of the L2 penalty. ``"auto"`` is up to 0.02 when there are few real minority rows for
        each column, and falls as they grow.
    amsgrad : bool
        Whether to use the AMSGrad variant of Adam.
    device : str
        Where to train: ``"cpu"``, ``"cuda"`` or a GPU such as ``"cuda:1"``. ``"auto"`` uses a worker's GPU
        if PyTorch sees one. Scoring is always on the CPU.
    """

    libraries: ClassVar[tuple[str, ...]] = ("torch",)

    epochs: Count = 30
    batch_size: Count | Literal["auto"] = "auto"
    learning_rate: Positive = 1e-3
    weight_decay: Decay = 0.0
    amsgrad: bool = False
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"

    def check_parameters(self) -> None:
        super().check_parameters()
        require_extra(self.kind, "torch", "neural")

    async def train(self, training: Training) -> Fitted:
        from dimbal.models.network_loop import NetworkLearner

        settings, n_classes = self._settings(training), len(training.rows.classes)
        learner = NetworkLearner(self.kind, settings, training.design, n_classes)
        return await self._stream(learner, self.epochs, training)

    def _settings(self, training: Training) -> dict[str, Any]:
        """The parameters, with a number in place of an "auto" batch size or weight decay."""
        n_rows, width = training.rows.n_rows, training.design.width
        minority, real_share = _real_minority(training)
        # Few minority rows for each column call for a strong prior, but not one that outweighs them.
        prior = min(12 * width / minority, minority / 25, 5.0)
        chosen: dict[str, Any] = {
            "batch_size": int(np.clip(n_rows // _BATCHES_PER_EPOCH, *_BATCH_SIZES)),
            "weight_decay": prior / (n_rows * real_share),
        }
        return asdict(self) | {name: chosen[name] for name in chosen if getattr(self, name) == "auto"}

    @classmethod
    def load(cls, files: Mapping[str, bytes], design: Design) -> Fitted:
        require_extra(cls.kind, "torch", "neural")
        from dimbal.models.network_loop import FittedNetwork

        return FittedNetwork.from_files(files, design)


def _real_minority(training: Training) -> tuple[float, float]:
    """Estimate the real rows outside the largest class, and their share of such rows after oversampling."""
    largest = int(training.rows.class_counts.max())
    real = resampled = max(1, training.rows.n_rows - largest)
    if stopping := training.stopping:
        most = max(1, int(stopping.class_counts.max()))
        # The slice is a tenth of the real rows, or less than that of a large table.
        real = min(resampled, max(1, stopping.n_rows - most) * max(9, largest // most))
    return real, real / resampled


class _DenseNetwork(Network):
    """A network that ends in dense ReLU layers.

    Parameters
    ----------
    hidden_layer_sizes : list or tuple of int
        The number of units in each hidden layer.
    dropout : float
        The share of each hidden layer's outputs that is zeroed in training.
    """

    hidden_layer_sizes: Sizes = (64, 32)
    dropout: Dropout = 0.0
    learning_rate: Positive = 3e-3


class MLP(_DenseNetwork):
    """Dense ReLU layers."""

    kind: ClassVar[str] = "mlp"

    weight_decay: Decay = "auto"


class Embedding(_DenseNetwork):
    """An embedding for each categorical column, joined with the numeric columns, then dense layers.

    Parameters
    ----------
    max_embedding_dim : int
        The largest size of an embedding. Up to this, ``n`` levels get a size of ``(n + 1) // 2``.
    embedding_dropout : float
        The share of the embeddings' values that is zeroed in training.
    batch_norm : bool
        Whether to batch-normalise the numeric columns and each hidden layer.
    """

    kind: ClassVar[str] = "embedding"

    hidden_layer_sizes: Sizes = (100, 70)
    max_embedding_dim: Count = 50
    embedding_dropout: Dropout = 0.6
    dropout: Dropout = 0.3
    batch_norm: bool = True
    amsgrad: bool = True


class LSTM(Network):
    """Reads a row's features as a sequence, one value a step.

    Parameters
    ----------
    hidden_size : int
        The number of units in each LSTM layer.
    num_layers : int
        The number of stacked LSTM layers.
    """

    kind: ClassVar[str] = "lstm"

    hidden_size: Count = 200
    num_layers: Count = 1
    epochs: Count = 8
