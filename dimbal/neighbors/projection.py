"""The coordinates in which float32 can rule references out early. They affect speed, never a result."""

from dataclasses import dataclass

import numpy as np

from dimbal.engine import compute, task, visit
from dimbal.kernels.columns import rescaled
from dimbal.kernels.exact_distance import Metric, Rows
from dimbal.table.block import Block
from dimbal.table.space import Space
from dimbal.table.table import Table

_SAMPLE_ROWS = 512
_STRIP_CELLS = 2**15
_ROWS_PER_COLUMN_TO_ROTATE = 32  # If either side has fewer, rotating costs more than it saves.


@dataclass(frozen=True)
class Projection:
    metric: Metric
    centre: np.ndarray
    axes: np.ndarray | None  # principal axes as columns, largest variance first
    n_categorical: int

    @property
    def width(self) -> int:
        return len(self.centre) + self.n_categorical

    @property
    def point_penalty(self) -> float:
        return self.metric.penalty * self.metric.zoom * self.metric.zoom

    @np.errstate(all="ignore")  # The search measures exactly whatever overflows here.
    def rows_of(self, block: Block) -> Rows:
        n_numeric, scale = len(self.centre), self.metric.scale * self.metric.zoom
        points = np.zeros((len(block), max(1, self.width)), np.float32)
        points[:, n_numeric : self.width] = block.codes[:, : self.n_categorical]
        step = max(256, _STRIP_CELLS // points.shape[1])
        for start in range(0, len(block), step):
            strip = block.to_numpy()[start : start + step].astype(np.float64, copy=False)
            strip = rescaled(strip, self.metric.fill, self.centre, scale)
            points[start : start + step, :n_numeric] = strip if self.axes is None else strip @ self.axes
        return Rows(points, block.rows, block.labels, np.arange(len(block)), block.to_numpy())


async def projection_for(
    name: str, queries: Table, references: Table, space: Space, farthest: bool
) -> Projection:
    """Fitted to a few rows from each side's fullest block."""
    fullest = [side.blocks[side.counts.sum(axis=1).argmax()] for side in (queries, references)]
    samples = [visit(name, _sample, block) for block in fullest]
    fewest = min(queries.n_rows, references.n_rows)
    rotate = not farthest and fewest >= _ROWS_PER_COLUMN_TO_ROTATE * len(space.scale)
    return await compute(task(name, _fit_projection, samples, space, farthest, rotate))


def _sample(block: Block) -> Block:
    return block.only_extras().take(np.arange(0, len(block), max(1, len(block) // _SAMPLE_ROWS)))


@np.errstate(all="ignore")
def _fit_projection(samples: list[Block], space: Space, farthest: bool, rotate: bool) -> Projection:
    sample = Block.concat(samples)
    fill, scale = np.asarray(space.fill, np.float64), np.asarray(space.scale, np.float64)
    numbers = np.where(np.isnan(sample.to_numpy()), fill, sample.to_numpy())
    centre = np.nan_to_num(_median(numbers), posinf=0, neginf=0)
    offsets = np.nan_to_num((numbers - centre) * scale)
    sizes = np.abs(offsets).max(axis=1, initial=0)
    typical = float(_median(sizes[sizes > 0])) or space.penalty**0.5 or 1.0
    axes = None
    if rotate:
        capped = offsets / np.maximum(sizes, typical)[:, None]  # An outlier must not choose the axes.
        axes = np.ascontiguousarray(np.linalg.eigh(capped.T @ capped)[1][:, ::-1])
    zoom = 1 / min(max(typical, 1e-150), 1e150)
    metric = Metric(fill, scale, float(space.penalty), zoom, farthest)
    return Projection(metric, centre, axes, sample.codes.shape[1] if space.penalty else 0)


def _median(values: np.ndarray) -> np.ndarray:
    """A median that is one of the values, or 0 if there are none."""
    half = len(values) // 2
    return np.partition(values, half, axis=0)[half] if len(values) else np.zeros(values.shape[1:])
