"""A block's rows as plain points, for code that cannot use the neighbour search."""

import numpy as np

from dimbal.table.block import Block
from dimbal.table.space import Space

MOST_LEVELS = 32  # of one categorical column, that get a column of the points


def filled(block: Block, space: Space) -> np.ndarray:
    numbers = block.to_numpy()
    gaps = np.isnan(numbers)
    return np.where(gaps, space.fill.astype(numbers.dtype), numbers) if gaps.any() else numbers


def points_of(block: Block, space: Space, origin: np.ndarray) -> np.ndarray:
    """The scaled numbers, measured from `origin`, and then each categorical column's commonest levels.

    Distances are those of the space, unless a row has a rarer level.
    """
    points = filled(block, space)
    if origin.any() or (space.scale != 1).any():
        points = (points - origin) * space.scale
    flags = []
    for codes in block.codes.T:
        levels, counts = np.unique(codes, return_counts=True)
        commonest = levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]
        flags.append((codes[:, None] == commonest) * np.sqrt(space.penalty / 2))
    return np.hstack([points, *flags]) if flags else points


def distances_within(block: Block, space: Space) -> np.ndarray:
    """The distance between every two rows, as the search measures it."""
    from scipy.spatial.distance import pdist, squareform

    if len(block) < 2:
        return np.zeros((len(block), len(block)))
    numbers = filled(block, space) * space.scale
    squares = pdist(numbers, "sqeuclidean") if numbers.shape[1] else 0.0
    if block.codes.shape[1]:
        squares = squares + space.penalty * np.rint(pdist(block.codes, "hamming") * block.codes.shape[1])
    return squareform(np.sqrt(squares))
