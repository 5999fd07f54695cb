"""The coordinates in which float32 can rule references out early. They affect speed, never a result."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from dimbal.engine import compute, task, visit
from dimbal.kernels.columns import rescaled
from dimbal.kernels.exact_distance import Metric, Rows
from dimbal.neighbors.folds import common_space, folds_of
from dimbal.table.block import Block, take_rows
from dimbal.table.space import Space
from dimbal.table.table import Table

_SAMPLE_ROWS = 512
_STRIP_CELLS = 2**15
_ROWS_PER_COLUMN_TO_ROTATE = 32  # If either side has fewer, rotating costs more than it saves.


@dataclass(frozen=True)
class Projection:
    metric: Metric
    space: Space  # of the points, before the zoom
    centre: np.ndarray
    axes: np.ndarray | None  # principal axes as columns, largest variance first
    n_categorical: int

    @property
    def width(self) -> int:
        return len(self.centre) + self.n_categorical

    @property
    def n_folds(self) -> int:
        return len(self.metric.penalty)

    @property
    def point_penalty(self) -> float:
        return self.space.penalty * self.metric.zoom * self.metric.zoom

    @np.errstate(all="ignore")  # The search measures exactly whatever overflows here.
    def rows_of(self, block: Block) -> Rows:
        n_numeric, fill, scale = len(self.centre), self.space.fill, self.space.scale * self.metric.zoom
        matrix, positions = block.row_view()
        matrix = np.ascontiguousarray(matrix)  # Otherwise every strip would copy it.
        points = np.zeros((len(block), max(1, self.width)), np.float32)
        points[:, n_numeric : self.width] = block.codes[:, : self.n_categorical]
        step = max(256, _STRIP_CELLS // points.shape[1])
        for start in range(0, len(block), step):
            some = positions[start : start + step]
            if matrix.dtype == np.float64:
                strip = rescaled(matrix, fill, self.centre, scale, some)
            else:
                strip = rescaled(take_rows(matrix, some).astype(np.float64), fill, self.centre, scale)
            points[start : start + step, :n_numeric] = strip if self.axes is None else strip @ self.axes
        return Rows(points, block.rows, block.labels, folds_of(block), positions, matrix)

    @np.errstate(all="ignore")
    def slack_of(self, rows: Rows) -> float:
        """At most how far one of the rows moves if its gaps get some fold's fill, not the common one."""
        shifts = (self.metric.fill - self.space.fill) * self.space.scale
        if self.n_folds == 1 or not (gaps := np.isnan(rows.numbers)).any():
            return 0.0
        return float(np.hypot.reduce(shifts[:, gaps.any(axis=0)], axis=1, initial=0).max())


async def projection_for(
    name: str, queries: Table, references: Table, spaces: Sequence[Space], farthest: bool
) -> Projection:
    """Fitted to a few rows from each side's fullest block."""
    fullest = [side.blocks[side.counts.sum(axis=1).argmax()] for side in (queries, references)]
    samples = [visit(name, _sample, block) for block in fullest]
    fewest = min(queries.n_rows, references.n_rows)
    rotate = not farthest and fewest >= _ROWS_PER_COLUMN_TO_ROTATE * len(spaces[0].scale)
    return await compute(task(name, _fit_projection, samples, spaces, farthest, rotate))


def _sample(block: Block) -> Block:
    return block.only_extras().take(np.arange(0, len(block), max(1, len(block) // _SAMPLE_ROWS)))


@np.errstate(all="ignore")
def _fit_projection(
    samples: list[Block], spaces: Sequence[Space], farthest: bool, rotate: bool
) -> Projection:
    sample, space = Block.concat(samples), common_space(spaces)
    numbers = np.where(np.isnan(sample.to_numpy()), space.fill, sample.to_numpy())
    centre = np.nan_to_num(_median(numbers), posinf=0, neginf=0)
    offsets = np.nan_to_num((numbers - centre) * space.scale)
    sizes = np.abs(offsets).max(axis=1, initial=0)
    typical = float(_median(sizes[sizes > 0])) or space.penalty**0.5 or 1.0
    axes = None
    if rotate:
        capped = offsets / np.maximum(sizes, typical)[:, None]  # An outlier must not choose the axes.
        axes = np.ascontiguousarray(np.linalg.eigh(capped.T @ capped)[1][:, ::-1])
    zoom = 1 / min(max(typical, 1e-150), 1e150)
    fills, scales, penalties = (
        np.array(part, np.float64) for part in zip(*map(astuple, spaces), strict=True)
    )
    metric = Metric(fills, scales, penalties, zoom, farthest)
    return Projection(metric, space, centre, axes, sample.codes.shape[1] if penalties.any() else 0)


def _median(values: np.ndarray) -> np.ndarray:
    """A median that is one of the values, or 0 if there are none."""
    half = len(values) // 2
    return np.partition(values, half, axis=0)[half] if len(values) else np.zeros(values.shape[1:])
