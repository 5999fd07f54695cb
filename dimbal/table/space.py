"""How far apart rows are."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Space:
    """Squared distance is `sum(((a - b) * scale) ** 2) + penalty * mismatched categories`, in float64.

    Blocks stay in the user's units: only the search sees them scaled and with their gaps set to `fill`.
    """

    fill: np.ndarray  # float64 per numeric column: what a missing value counts as
    scale: np.ndarray  # float64 per numeric column
    penalty: float = 1.0
