"""Holds out real training rows, on which early stopping measures the loss."""

from dimbal.kernels.draws import derive_seed
from dimbal.split.at_random import Stratified
from dimbal.split.base import Fold
from dimbal.table.table import Table

_SHARE, _MOST_ROWS, _FEWEST_PER_CLASS = 0.1, 500_000, 5


async def stopping_slice(rows: Table, seed: int) -> Fold | None:
    """None if some class has too few rows to spare."""
    size = min(int(rows.n_rows * _SHARE), _MOST_ROWS)
    if rows.class_counts.min() * size < _FEWEST_PER_CLASS * rows.n_rows:
        return None
    return await Stratified(derive_seed(seed, "stopping")).hold_out(rows, size)
