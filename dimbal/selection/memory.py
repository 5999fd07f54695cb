"""How much memory a comparison needs on each worker."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from dimbal.errors import JobError
from dimbal.models.base import SLICE_CELLS
from dimbal.selection.candidates import Candidate
from dimbal.table.rounds import capacity
from dimbal.table.settling import WORKER_AT_REST

if TYPE_CHECKING:
    from dimbal.selection.experiment import Experiment


_BLOCKS_PER_THREAD = 6


def memory_needed(experiment: Experiment, candidate: Candidate) -> int:
    """Bytes on each worker."""
    have, design, dataset = capacity(), experiment.design, experiment.dataset
    n_rows = int(experiment.resampled_counts(candidate, experiment.final).sum())
    rows = min(dataset.block_rows, dataset.source.n_rows)
    one_hot = min(rows * (design.width - design.n_numeric), SLICE_CELLS)
    block = rows * _BLOCKS_PER_THREAD * dataset.bytes_per_row + 8 * one_hot
    model = candidate.model.built.memory_needed(n_rows, design, len(dataset.classes.labels), have)
    return int(WORKER_AT_REST + -(-have.threads // have.workers) * block + model)


def check_memory(experiment: Experiment) -> None:
    hungriest = max(experiment.candidates, key=partial(memory_needed, experiment))
    need, have = memory_needed(experiment, hungriest), capacity().worker_memory
    if need > have:
        raise JobError(
            f"{hungriest.name} needs about {need / 1e9:.2f} GB on a worker, and the smallest has "
            f"{have / 1e9:.2f} GB. Give workers more memory (--memory-limit) or fewer threads, undersample, "
            "or use a model that streams."
        )
