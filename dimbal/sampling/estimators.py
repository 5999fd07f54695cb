"""What samplers share that fit a scikit-learn estimator, which needs all its rows on one worker."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from dimbal.engine import compute, reserve_memory, task
from dimbal.errors import JobError
from dimbal.parameters import for_positions
from dimbal.sampling.base import RandomSampler, Step
from dimbal.sampling.context import SamplingContext
from dimbal.sampling.points import MOST_LEVELS, points_of
from dimbal.table.block import Block
from dimbal.table.gathering import check_room, gather
from dimbal.table.space import Space
from dimbal.table.table import Table

T = TypeVar("T")


class Gathered(NamedTuple):
    """All the rows that an estimator is fitted on."""

    block: Block
    points: np.ndarray
    space: Space
    origin: np.ndarray  # of the points, in the input's units
    threads: int  # that the fit may use


class FitsEstimator(RandomSampler):
    """Subclasses name the parameter that holds their estimator, and supply `_default_estimator`."""

    _estimator_parameter: ClassVar[str]
    _estimator_needs: ClassVar[str]  # an attribute that any suitable estimator has before it is fitted

    def check_parameters(self) -> None:
        super().check_parameters()
        given, needs = self._given_estimator(), ("fit", self._estimator_needs)
        if given is not None and (isinstance(given, type) or not all(hasattr(given, name) for name in needs)):
            raise JobError(
                f"{type(self).__name__} cannot take {self._estimator_parameter}={given!r}. Give an estimator "
                f"that has {' and '.join(needs)}. A job file holds no estimators, so leave the key out there."
            )

    def rows_gathered(self, counts: np.ndarray, classes: Sequence[Any]) -> int:
        """The most rows that it puts on one worker."""
        return int(counts.sum()) if self._changes(counts, classes) else 0

    def _given_estimator(self) -> Any:
        return getattr(self, self._estimator_parameter)

    def _default_estimator(self) -> Any:
        raise NotImplementedError

    def _estimator(self, context: SamplingContext) -> Any:
        """A new one. Wherever it has no seed, it gets the sampler's."""
        from sklearn.base import clone

        given = self._given_estimator()
        estimator = self._default_estimator() if given is None else clone(given)
        unset = [name for name, value in estimator.get_params().items() if value is None]
        seeds = [name for name in unset if name.rpartition("__")[2] == "random_state"]
        return estimator.set_params(**dict.fromkeys(seeds, context.seed % 2**32))

    async def _on_one_worker(
        self, function: Callable[..., T], estimator: Any, table: Table, context: SamplingContext, *args: Any
    ) -> T:
        """`function(gathered, estimator, *args)`. In the library, its estimator is kept as an attribute."""
        size = bytes_to_fit(table.n_rows, len(context.space.scale), context.n_categorical)
        otherwise = "or put RandomUnderSampler (random_under) before it"
        check_room(f"{type(self).__name__} fits its estimator", table.n_rows, size, otherwise)
        blocks = gather("resample-fit", table.map(Block.only_extras))
        estimator = for_positions(estimator, table.classes)
        async with reserve_memory(size) as thread_share:
            settings = context.space, context.unattended, await thread_share()
            fit = task("resample-fit", _run, blocks, *settings, function, estimator, *args)
            result, context.fitted[f"{self._estimator_parameter}_"] = await compute(fit)
        return result


def most_rows_gathered(steps: Sequence[Step], counts: np.ndarray, classes: Sequence[Any]) -> int:
    """The most rows that any of a chain's steps puts on one worker for an estimator."""
    n_rows = 0
    for step in steps:
        if isinstance(step, FitsEstimator):
            n_rows = max(n_rows, step.rows_gathered(counts, classes))
        counts = step.expected_counts(counts, classes)
    return n_rows


def bytes_to_fit(n_rows: int, n_numeric: int, n_categorical: int) -> int:
    """The blocks, their concatenation, the points and the estimator's own copy."""
    return n_rows * (32 * n_numeric + 16 * MOST_LEVELS * n_categorical + 80)


def _run(
    blocks: list[Block],
    space: Space,
    in_job: bool,
    threads: int,
    function: Callable[..., T],
    estimator: Any,
    *args: Any,
) -> tuple[T, Any]:
    from sklearn.base import clone

    block, estimator = Block.concat(blocks), clone(estimator)
    # A job scales the columns without centring them, and an SVM's kernel width would reflect their offsets.
    origin = space.fill * in_job
    result = function(
        Gathered(block, points_of(block, space, origin), space, origin, threads), estimator, *args
    )
    return result, None if in_job else estimator
