"""Awkward data, and the slow, obvious search that results must equal."""

from dataclasses import replace

import numpy as np

from dimbal.engine import Capacity, Constant, memory
from dimbal.table.block import Block
from dimbal.table.space import Space
from dimbal.table.table import Table

# With these, a few hundred rows take the paths of a few hundred million: many groups, rounds and batches.
CRAMPED = Capacity(workers=1, threads=3, worker_memory=memory.AT_REST + 175_000)
SMALL_GROUPS = {"group_rows": 20}


def _with_outliers(rng, shape):
    return rng.normal(size=shape) * np.where(rng.random((shape[0], 1)) < 0.03, 1e30, 1)


NUMBERS = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "offset": lambda rng, shape: 1e9 + rng.normal(size=shape),
    "huge": lambda rng, shape: 1e120 * rng.normal(size=shape),
    "tiny": lambda rng, shape: 1e-120 * rng.normal(size=shape),
    "squares overflow": lambda rng, shape: 1e154 * rng.normal(size=shape),
    "squares underflow": lambda rng, shape: 1e-162 * rng.normal(size=shape),
    "uneven columns": lambda rng, shape: rng.normal(size=shape) * np.logspace(-6, 6, shape[1]),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "outliers": _with_outliers,
    "distant clusters": lambda rng, shape: rng.normal(size=shape) + 1e7 * rng.integers(3, size=(shape[0], 1)),
    "on a line": lambda rng, shape: rng.integers(99, size=(shape[0], 1)) ** 3 * rng.normal(size=shape[1]),
    "near ties": lambda rng, shape: rng.integers(3, size=shape) + 1e-9 * rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(3, size=shape) * 0.1,
    "copies": lambda rng, shape: rng.normal(size=(7, shape[1]))[rng.integers(7, size=shape[0])],
    "constant": lambda rng, shape: np.ones(shape),
    "missing": lambda rng, shape: np.where(rng.random(shape) < 0.2, np.nan, rng.normal(size=shape)),
    "float32": lambda rng, shape: (100 + rng.normal(size=shape)).astype(np.float32),
}


def rows_of(kind, n_rows, n_numeric, levels=(), seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(np.array(levels, int), size=(n_rows, len(levels))).astype(np.int32)
    labels = rng.integers(3, size=n_rows).astype(np.int16)
    return Block(NUMBERS[kind](rng, (n_rows, n_numeric)), codes, labels, np.arange(n_rows))


def space_for(block, penalty=1.0):
    width = block.to_numpy().shape[1]
    return Space(np.linspace(-1, 1, width), np.linspace(0.7, 1.3, width), penalty)


def cut(block, ends=()):
    """A table whose blocks end at these positions, and at the last row."""
    parts = [block.take(part) for part in np.split(np.arange(len(block)), sorted(ends))]
    counts = np.array([part.class_counts(3) for part in parts])
    return Table([Constant(part) for part in parts], counts, [0, 1, 2], max(map(len, parts)) or 1, len(block))


def brute_force(queries, references, k, space, farthest=False):
    """Distances, rows and labels."""
    ours, theirs = (np.where(np.isnan(b.to_numpy()), space.fill, b.to_numpy()) for b in (queries, references))
    squares = np.zeros((len(queries), len(references)))
    with np.errstate(over="ignore", under="ignore"):
        for column, scale in enumerate(space.scale):
            squares += ((ours[:, None, column] - theirs[:, column]) * scale) ** 2
    squares += space.penalty * (queries.codes[:, None] != references.codes).sum(axis=2)
    rows = np.broadcast_to(references.rows, squares.shape)
    best = np.lexsort((rows, -squares if farthest else squares, rows == queries.rows[:, None]))[:, :k]
    return np.sqrt(np.take_along_axis(squares, best, axis=1)), references.rows[best], references.labels[best]


def renumbered(block, offset):
    return replace(block, rows=block.rows + offset)
