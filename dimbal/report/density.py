"""What each sampler did, as maps of row counts that share one scale."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dimbal.report.charts import COLOURS, RED
from dimbal.report.standings import Standings

_MOST_SAMPLERS, _SHADES = 11, 8
_BACKGROUND = "#46566b"

DensityGrid = Mapping[str, Any]  # "rows" and "cells" for each class, as stored in diagnostics.json


@dataclass(frozen=True)
class Layer:
    """The cells in which one class has about the same number of rows."""

    colour: str
    is_background: bool  # the commonest class is shaded squares, and the others are dots on top
    strength: float  # up to 1, for the fullest cell of any map
    path: str


@dataclass(frozen=True)
class DensityMaps:
    before: Mapping[str, int]
    after: Mapping[str, Mapping[str, int]]  # by sampler
    colours: Mapping[str, str]  # by class
    size: int  # cells along a side
    maps: Mapping[str, list[Layer]]  # by title
    n_left_out: int

    @staticmethod
    def of(standings: Standings) -> DensityMaps:
        """Uses the candidates with the winner's model, because their rows were prepared in the same way."""
        model, before = standings.best.metrics["model"], standings.best.diagnostics["picture"]["before"]
        peers = [one for one in standings.finalists if one.metrics["model"] == model]
        shown = peers[:_MOST_SAMPLERS]
        after = {one.metrics["sampler"]: one.diagnostics["picture"]["after"] for one in shown}
        grids = {"Before resampling": before} | {name: one for name, one in after.items() if one != before}
        falling = sorted(before["cells"], key=lambda label: -before["rows"][label])
        colours = dict(zip([falling[0], *falling[:0:-1]], (_BACKGROUND, RED, *COLOURS), strict=False))
        cells = {title: {label: _cells(one, label) for label in falling} for title, one in grids.items()}
        fullest = max(n for by_class in cells.values() for grid in by_class.values() for n in grid.values())
        maps = {
            title: [
                layer for label, grid in by_class.items() for layer in _layers(grid, colours[label], fullest)
            ]
            for title, by_class in cells.items()
        }
        counts = {name: one["rows"] for name, one in after.items()}
        size = len(before["cells"][falling[0]])
        return DensityMaps(before["rows"], counts, colours, size, maps, len(peers) - len(after))


def _cells(density: DensityGrid, label: str) -> dict[tuple[int, int], float]:
    """The sample's counts, scaled up to all the rows of the class."""
    grid = density["cells"][label]
    scale = density["rows"][label] / max(1, sum(map(sum, grid)))
    return {(x, y): n * scale for x, column in enumerate(grid) for y, n in enumerate(reversed(column)) if n}


def _layers(cells: Mapping[tuple[int, int], float], colour: str, fullest: float) -> list[Layer]:
    paths: dict[int, str] = defaultdict(str)
    for (x, y), n in cells.items():
        # A square needs a line of some length: Poppler does not draw the square ends of an empty one.
        mark = f"M{x - 0.5:g} {y}h1" if colour == _BACKGROUND else f"M{x} {y}h0"
        paths[math.ceil(_SHADES * math.log1p(n) / math.log1p(fullest))] += mark
    return [Layer(colour, colour == _BACKGROUND, shade / _SHADES, path) for shade, path in paths.items()]
