"""The layers of each network.

Fits in one process would share PyTorch's global generator, so every draw comes from the `random` argument.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from dimbal.table.block import Block
from dimbal.table.design import Design


@dataclass(frozen=True)
class Architecture:
    """All that it takes to build a network."""

    kind: str
    settings: Mapping[str, Any]
    design: Design
    n_outputs: int

    def build(self, random: np.random.Generator) -> nn.Module:
        return {"mlp": _Dense, "embedding": _Embedded, "lstm": _Recurrent}[self.kind](self, random)

    @property
    def input_width(self) -> int:
        if self.kind == "embedding":
            return self.design.n_numeric + len(self.design.levels)
        return self.design.width

    @property
    def activations(self) -> int:
        """Roughly how many numbers one row produces in a forward pass."""
        if self.kind == "lstm":
            return self.design.width * self.settings["hidden_size"]
        return self.design.width + sum(self.settings["hidden_layer_sizes"])

    def inputs(self, block: Block, device: str) -> list[torch.Tensor]:
        if self.kind != "embedding":
            return [torch.tensor(self.design.matrix(block), dtype=torch.float32, device=device)]
        numbers = torch.tensor(block.to_numpy(), dtype=torch.float32, device=device)
        return [numbers, torch.tensor(block.codes, dtype=torch.int64, device=device)]


def initialise(network: nn.Module, random: np.random.Generator, prior: np.ndarray) -> None:
    """Draw the starting weights. The output starts at the classes' shares, which saves epochs."""

    def draw(parameter: torch.Tensor, bound: float) -> None:
        parameter.data.copy_(torch.from_numpy(random.uniform(-bound, bound, tuple(parameter.shape))))

    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            draw(layer.weight, (6 / (layer.in_features + layer.out_features)) ** 0.5)
            layer.bias.data.fill_(0.01)
        elif isinstance(layer, nn.Embedding):
            layer.weight.data.copy_(torch.from_numpy(_embedding_start(random, *layer.weight.shape)))
        elif isinstance(layer, nn.LSTM):
            for name, parameter in layer.named_parameters():
                draw(parameter, layer.hidden_size**-0.5)
                if name.startswith("bias_hh"):  # Open forget gates let the first features reach the output.
                    parameter.data[layer.hidden_size : 2 * layer.hidden_size] += 1
    if type(network) is _Dense:
        _mirror([layer for layer in network.modules() if isinstance(layer, nn.Linear)])
    network.output.bias.data.copy_(torch.from_numpy(prior))


def _mirror(layers: list[nn.Linear]) -> None:
    """Pair each hidden unit with its opposite, so that the network starts out linear.

    Otherwise a narrow layer can start with no active unit that raises the score, and the top scores tie.
    """
    for before, after in pairwise(layers):
        half = before.out_features // 2
        before.weight.data[half : 2 * half] = -before.weight.data[:half]
        after.weight.data[:, half : 2 * half] = -after.weight.data[:, :half]


def _embedding_start(random: np.random.Generator, n_slots: int, size: int) -> np.ndarray:
    """A few levels start well apart. Many start close together, or each rare one would be noise to memorise.

    The last slot, for unseen levels, may never be trained, and lies in the middle of the others.
    """
    levels = random.normal(size=(n_slots - 1, size))
    if len(levels) > 1:
        levels = (levels - levels.mean(axis=0)) / levels.std(axis=0)
    return np.vstack([levels / size, np.zeros(size)])


class _Dropout(nn.Module):
    def __init__(self, share: float, random: np.random.Generator, gain: Any = 1.0) -> None:
        super().__init__()
        self.share, self.random, self.boost = share, random, np.asarray(gain / (1 - share), np.float32)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return values
        # Four draws from each 64 random bits: several times faster than `nn.Dropout` on a CPU.
        draws = self.random.bit_generator.random_raw(values.numel() // 4 + 1).view(np.uint16)
        kept = draws[: values.numel()].reshape(values.shape) >= int(self.share * 2**16)
        return values * torch.from_numpy(kept * self.boost).to(values.device)


class _Dense(nn.Module):
    def __init__(
        self, architecture: Architecture, random: np.random.Generator, width: int | None = None
    ) -> None:
        super().__init__()
        settings, width = architecture.settings, architecture.design.width if width is None else width
        sizes = [width, *settings["hidden_layer_sizes"]]
        self.hidden = nn.Sequential()
        for n_in, n_out in pairwise(sizes):
            self.hidden.extend([nn.Linear(n_in, n_out), nn.ReLU(inplace=True)])
            if settings.get("batch_norm"):
                self.hidden.append(nn.BatchNorm1d(n_out))
            if settings["dropout"]:
                self.hidden.append(_Dropout(settings["dropout"], random))
        self.output = nn.Linear(sizes[-1], architecture.n_outputs)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.output(self.hidden(inputs[0]))


class _Embedded(_Dense):
    def __init__(self, architecture: Architecture, random: np.random.Generator) -> None:
        design, settings = architecture.design, architecture.settings
        sizes = [max(1, min(settings["max_embedding_dim"], (levels + 1) // 2)) for levels in design.levels]
        super().__init__(architecture, random, design.n_numeric + sum(sizes))
        self.embeddings = nn.ModuleList(
            nn.Embedding(levels + 1, size) for levels, size in zip(design.levels, sizes, strict=True)
        )
        # Dropout often zeroes all of a narrow embedding. Scaling up to make up for those rows too would
        # train the network on larger values than it sees in scoring.
        share = settings["embedding_dropout"]
        self.embedding_dropout = _Dropout(share, random, 1 - share ** np.repeat(np.array(sizes, int), sizes))
        normalises = settings["batch_norm"] and design.n_numeric
        self.numeric = nn.BatchNorm1d(design.n_numeric) if normalises else nn.Identity()

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        numbers, codes = inputs
        features = self.numeric(numbers)
        if self.embeddings:
            # `index_select` has a much quicker backward pass than calling the embedding has.
            columns = zip(self.embeddings, codes.T, strict=True)
            vectors = [embedding.weight.index_select(0, column) for embedding, column in columns]
            features = torch.cat([features, self.embedding_dropout(torch.cat(vectors, dim=1))], dim=1)
        return super().forward(features)


class _Recurrent(nn.Module):
    def __init__(self, architecture: Architecture, random: np.random.Generator) -> None:
        super().__init__()
        self.lstm = nn.LSTM(1, architecture.settings["hidden_size"], architecture.settings["num_layers"])
        self.output = nn.Linear(architecture.settings["hidden_size"], architecture.n_outputs)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        steps = features.T.unsqueeze(2).contiguous()
        return self.output(self.lstm(steps)[0][-1])
