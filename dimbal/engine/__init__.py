"""Runs algorithms on Dask so that they share their passes over the data. See docs/design.md.

Algorithms use only the names here. `call`, `task`, `visit` and `tree_reduce` describe work. `compute` and
`persist` wait for it, `together` lets algorithms share their passes, and `run` drives one to its result.
"""

from dimbal.engine import memory
from dimbal.engine.lazy import Constant, Lazy, call, identity, task, tree_reduce, visit
from dimbal.engine.memory import Capacity
from dimbal.engine.reservations import fits_in_memory, reserve_memory
from dimbal.engine.resources import task_cache
from dimbal.engine.rounds import Algorithm, Batches, Once, capacity, compute, in_step, persist, run, together

__all__ = [
    "Algorithm",
    "Batches",
    "Capacity",
    "Constant",
    "Lazy",
    "Once",
    "call",
    "capacity",
    "compute",
    "fits_in_memory",
    "identity",
    "in_step",
    "memory",
    "persist",
    "reserve_memory",
    "run",
    "task",
    "task_cache",
    "together",
    "tree_reduce",
    "visit",
]
