"""The training loop that the networks share, and a trained network."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import safetensors.numpy
import torch
from torch.nn import functional
from torch.optim.adam import adam

from dimbal.errors import JobError
from dimbal.models.base import Fitted, slices
from dimbal.models.network_layers import Architecture, initialise
from dimbal.models.scores import against_the_rest, n_outputs, prior_margins
from dimbal.models.streaming import Learner
from dimbal.table.block import Block
from dimbal.table.design import Design

_WEIGHTS, _ARCHITECTURE = "network.safetensors", "network.json"


class NetworkLearner(Learner[Fitted]):
    """Between tasks it holds only NumPy arrays, so that any worker can continue, with or without a GPU."""

    def __init__(self, kind: str, settings: Mapping[str, Any], design: Design, n_classes: int) -> None:
        self.architecture = Architecture(kind, settings, design, n_outputs(n_classes))
        self.n_classes, self.batch_size = n_classes, settings["batch_size"]
        self.scales_with_threads = kind == "lstm"  # The others' matrices are too small to gain.
        self.weights: dict[str, np.ndarray] = {}
        self.moments: list[np.ndarray] = []

    def learn(self, block: Block, seed: int, threads: int) -> float:
        device, random = _device(self.architecture.settings["device"]), np.random.default_rng(seed)
        with _on_threads(threads), torch.enable_grad():
            network = _network(self.architecture, self.weights, random)
            if not self.weights:
                initialise(network, random, prior_margins(block.class_weights(self.n_classes)))
            parameters = list(network.to(device).parameters())
            optimiser = FlatAdam(parameters, self.moments, self.architecture.settings)
            total = torch.zeros((), dtype=torch.float64, device=device)
            for *inputs, labels, weights in self._batches(block, device):
                margins = network(*inputs)
                if self.architecture.n_outputs == 1:
                    loss = functional.binary_cross_entropy_with_logits(
                        margins[:, 0], labels, weights, reduction="sum"
                    )
                else:
                    loss = functional.cross_entropy(margins, labels, reduction="none") @ weights
                optimiser.step(loss)
                total += loss.detach()
        self.weights = {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}
        self.moments = [moment.cpu().numpy() for moment in optimiser.moments]
        return float(total) * block.weights.mean() * self.batch_size

    def result(self) -> FittedNetwork:
        return FittedNetwork(self.architecture, self.weights)

    def _batches(self, block: Block, device: str) -> Iterator[list[torch.Tensor]]:
        """Slices of tensors, weighted so that a batch's summed loss is a mean."""
        unit = block.weights.mean() * self.batch_size
        label_type = torch.float32 if self.architecture.n_outputs == 1 else torch.int64
        for part in slices(block, self.architecture.input_width):
            tensors = [
                *self.architecture.inputs(part, device),
                torch.tensor(part.labels, dtype=label_type, device=device),
                torch.tensor(part.weights / unit, dtype=torch.float32, device=device),
            ]
            # Batches are equal in size, so that none is tiny. Batch norm needs at least two rows.
            n_batches = min(-(-len(part) // self.batch_size), len(part) // 2)
            for start, stop in pairwise(np.linspace(0, len(part), n_batches + 1).astype(int).tolist()):
                yield [tensor[start:stop] for tensor in tensors]


class FlatAdam:
    """PyTorch's functional Adam on one flat tensor. `torch.optim.Adam` doubles a small network's time."""

    def __init__(self, parameters: list[Any], moments: list[np.ndarray], settings: Mapping[str, Any]) -> None:
        self.parameters = parameters
        self.flat = torch.nn.utils.parameters_to_vector(parameters).detach()
        torch.nn.utils.vector_to_parameters(self.flat, parameters)  # They become views of it.
        fresh = [*np.zeros((3, len(self.flat)), np.float32), np.zeros((), np.float32)]
        self.moments = [torch.tensor(moment, device=self.flat.device) for moment in moments or fresh]
        self.options = {name: settings[name] for name in ("amsgrad", "weight_decay")}
        self.options |= {"lr": settings["learning_rate"], "beta1": 0.9, "beta2": 0.999, "eps": 1e-8}

    def step(self, loss: torch.Tensor) -> None:
        gradient = torch.cat([part.reshape(-1) for part in torch.autograd.grad(loss, self.parameters)])
        mean, square, peak, count = self.moments
        moments = [mean], [square], [peak] if self.options["amsgrad"] else [], [count]
        adam([self.flat], [gradient], *moments, fused=True, maximize=False, **self.options)


@dataclass(frozen=True)
class FittedNetwork(Fitted):
    architecture: Architecture
    weights: dict[str, np.ndarray]

    def log_odds(self, block: Block) -> np.ndarray:
        if not len(block):
            return np.zeros((0, self.architecture.n_outputs))
        with _on_threads(1), torch.no_grad():
            parts = slices(block, self.architecture.activations)
            margins = [self._built(*self.architecture.inputs(part, "cpu")) for part in parts]
            return against_the_rest(torch.cat(margins).numpy())

    @cached_property
    def _built(self) -> torch.nn.Module:
        return _network(self.architecture, self.weights, np.random.default_rng(0)).eval()

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the built network, which would double its size."""
        return FittedNetwork, (self.architecture, self.weights)

    def to_files(self) -> dict[str, bytes]:
        architecture = {name: getattr(self.architecture, name) for name in ("kind", "settings", "n_outputs")}
        text = json.dumps(architecture, default=np.generic.item)
        return {_WEIGHTS: safetensors.numpy.save(self.weights), _ARCHITECTURE: text.encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], design: Design) -> Self:
        architecture = Architecture(design=design, **json.loads(files[_ARCHITECTURE]))
        return cls(architecture, safetensors.numpy.load(files[_WEIGHTS]))


def _device(wanted: str) -> str:
    if wanted == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if wanted != "cpu" and (torch.device(wanted).index or 0) >= torch.cuda.device_count():
        raise JobError(
            f'device is "{wanted}", but PyTorch sees {torch.cuda.device_count()} GPUs on a worker. '
            'Set it to "auto", or install a CUDA build of PyTorch there.'
        )
    return wanted


def _network(
    architecture: Architecture, weights: Mapping[str, np.ndarray], random: np.random.Generator
) -> torch.nn.Module:
    network = architecture.build(random)
    if weights:
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return network


@contextmanager
def _on_threads(count: int) -> Iterator[None]:
    """Both settings belong to the calling thread. Vanishing gradients are slow unless flushed to zero."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)
