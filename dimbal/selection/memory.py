"""How much memory a comparison needs on each worker."""

from functools import partial

from dimbal.engine import capacity, memory
from dimbal.models.base import SLICE_CELLS
from dimbal.sampling.estimators import bytes_to_fit, most_rows_gathered
from dimbal.selection.candidates import Candidate
from dimbal.selection.experiment import Experiment


def memory_needed(experiment: Experiment, candidate: Candidate) -> int:
    """The memory limit that each worker needs, in bytes."""
    have, design, dataset = capacity(), experiment.design, experiment.dataset
    n_rows = int(experiment.resampled_counts(candidate, experiment.final).sum())
    rows = min(dataset.block_rows, dataset.source.n_rows)
    one_hot = min(rows * (design.width - design.n_numeric), SLICE_CELLS)
    fit = candidate.model.built.memory_needed(n_rows, design, len(dataset.classes.labels), have)
    columns = len(dataset.layout.numeric), len(dataset.layout.levels)
    return memory.limit_needed(
        have,
        n_blocks=-(-max(n_rows, dataset.source.n_rows) // rows),
        thread_bytes=memory.block_work(rows, dataset.bytes_per_row) + 8 * one_hot,
        fit_bytes=max(fit, bytes_to_fit(rows_gathered(experiment, candidate), *columns)),
        libraries=[name for one in experiment.candidates for name in one.model.built.libraries],
    )


def check_memory(experiment: Experiment) -> None:
    largest = max(experiment.candidates, key=partial(memory_needed, experiment))
    remedy = f" or fewer threads, undersample, or {largest.model.built.memory_remedy}"
    if rows_gathered(experiment, largest):
        remedy = f", or put random_under before {largest.sampler.name}, which fits an estimator on one worker"
    memory.check_limit(largest.name, memory_needed(experiment, largest), capacity().worker_memory, remedy)


def rows_gathered(experiment: Experiment, candidate: Candidate) -> int:
    """The most rows that its samplers put on one worker."""
    train = experiment.final.train
    return most_rows_gathered(candidate.sampler.built.steps, train.class_counts, train.classes)
