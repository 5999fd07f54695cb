"""The graphs of one fold for 10 billion rows, built but not run: `python -m benchmarks.projection`.

Each stage first runs on a small table. Its answers then stand in for the cluster's on the large one.
"""

import copy
import pickle
from contextlib import suppress
from dataclasses import replace

import numpy as np
from dask.task_spec import TaskRef
from dask.utils import format_bytes

from benchmarks.data import card_like
from dimbal.containers.inputs import Inputs
from dimbal.engine import Capacity, compute, run, task
from dimbal.engine.backends import Threads
from dimbal.engine.graph import to_graph
from dimbal.engine.lazy import Persisted
from dimbal.metrics.context import MetricContext
from dimbal.metrics.evaluate import ranking
from dimbal.models import Logistic
from dimbal.models.base import Training
from dimbal.sampling import SMOTE, NearMiss
from dimbal.sampling.context import SamplingContext
from dimbal.split.at_random import Stratified
from dimbal.statistics.moments import moments
from dimbal.table.design import Design
from dimbal.table.space import Space
from dimbal.table.table import most_rows_per_block

ROWS, SHARE, WIDTH, CLUSTER = 10**10, 0.0017, 29, Capacity(workers=16, threads=128, worker_memory=32 * 10**9)
BLOCK_ROWS = most_rows_per_block(WIDTH)
BLOCKS, ROW_BYTES = ROWS // BLOCK_ROWS, 4 * WIDTH + 10
MINORITY_BYTES = ROWS * SHARE * ROW_BYTES
MOST_GRAPHS = 300


# Each stage, and roughly the bytes that it sends between workers.
STAGES = {
    "Split": (lambda table, _: Stratified(0).hold_out(table, 0.3), BLOCKS * 32),
    "Prepare": (lambda table, _: compute(moments("prepare", table)), BLOCKS * 40 * WIDTH),
    "Gather the minority": (lambda table, context: context.members(table, 1), MINORITY_BYTES),
    # Every worker meets every index; SMOTE then fetches each row's five neighbours.
    "SMOTE": (SMOTE().resample, MINORITY_BYTES * (2 * CLUSTER.workers + 6)),
    "NearMiss-1": (NearMiss().resample, MINORITY_BYTES * 2 * CLUSTER.workers),
    "Train, logistic": (lambda table, _: Logistic().train(Training(table, Design(WIDTH), 0)), BLOCKS * 8e3),
    "Rank the scores": (lambda table, _: ranking(table.map(_first_column), MetricContext(1)), ROWS * 32),
}


class Recording(Threads):
    def __init__(self):
        super().__init__()
        self.answers = {}

    def execute(self, values, fetch):
        results = super().execute(values, fetch)
        self.answers |= copy.deepcopy(
            {_kind(v): r for v, r, f in zip(values, results, fetch, strict=True) if f}
        )
        return results


class Enough(Exception):
    pass


class Rehearsal:
    """Stops at the first answer that is drawn from every block."""

    def __init__(self, answers):
        self.answers, self.sizes, self.largest = answers, [], {}

    def capacity(self):
        return CLUSTER

    def execute(self, values, fetch):
        graph, keys = to_graph(values, lambda: CLUSTER.threads)
        self.sizes.append(len(graph))
        self.largest = max(self.largest, graph, key=len)
        if len(self.sizes) == MOST_GRAPHS or (len(graph) >= BLOCKS // 16 and any(fetch)):
            raise Enough
        return [
            copy.deepcopy(self.answers[_kind(value)]) if wanted else Persisted(TaskRef(key))
            for value, key, wanted in zip(values, keys, fetch, strict=True)
        ]


def _kind(value):
    return value.name, getattr(value.function, "func", value.function)


def _first_column(block):
    return replace(block, numbers=block.to_numpy()[:, :1].copy())


async def _table(inputs):
    await inputs.use_features()
    return await inputs.table()


def main():
    inputs = Inputs(*card_like(100_000, 500))
    small = inputs.run(_table(inputs))
    positives = round(BLOCK_ROWS * SHARE)
    blocks = [task("read", int, number, is_source=True) for number in range(BLOCKS)]
    counts = np.tile([BLOCK_ROWS - positives, positives], (BLOCKS, 1))
    large = replace(small, blocks=blocks, counts=counts, block_rows=BLOCK_ROWS, row_limit=ROWS)
    on_small, on_large = (SamplingContext(Space(np.zeros(WIDTH), np.ones(WIDTH)), seed=0) for _ in range(2))
    print("| Stage | Graphs | Tasks in the largest | Its size | Most inputs to a task | Moved |")
    print("|---|---|---|---|---|---|")
    for name, (stage, moved) in STAGES.items():
        run(stage(small, on_small), recording := Recording())
        rehearsal = Rehearsal(recording.answers)
        with suppress(Enough):
            run(stage(large, on_large), rehearsal)
        graph, n_graphs = rehearsal.largest, len(rehearsal.sizes)
        cells = [
            f"{n_graphs}{' and more' * (n_graphs == MOST_GRAPHS)}",
            f"{len(graph):,}",
            format_bytes(len(pickle.dumps(graph))),
            max(len(node.dependencies) for node in graph.values()),
            format_bytes(moved),
        ]
        print("|", " | ".join(map(str, [name, *cells])), "|", flush=True)


if __name__ == "__main__":
    main()
