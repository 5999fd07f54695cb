"""Cards or customers as the plain numbers that blocks carry."""

from __future__ import annotations

import numpy as np
import pandas as pd


def group_hashes(column: pd.Series, first_row: int) -> np.ndarray:
    """One number for each card or customer. A row without one is a group of its own."""
    local, seen = pd.factorize(column)
    values = np.asarray(seen)
    hashes = pd.util.hash_array(
        values if values.dtype.kind in "iuf" else values.astype(object), categorize=False
    )
    alone = ~(first_row + np.arange(len(column)))
    return np.where(local < 0, alone, np.append(hashes.view(np.int64), 0)[local])
