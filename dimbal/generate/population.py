"""The cards. A card's habits depend only on its number and the seed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from dimbal.generate.calendar import DAYS
from dimbal.kernels.draws import derive_seed, uniform

DAILY_PAYMENTS_PER_CARD = 1.5


@dataclass(frozen=True)
class Population:
    rows: int
    seed: int
    fraud_rate: float

    @property
    def n_cards(self) -> int:
        return max(50, int(self.rows / DAYS / DAILY_PAYMENTS_PER_CARD))

    def draw(self, name: str, numbers: np.ndarray) -> np.ndarray:
        """A number between 0 and 1 that is always the same for one card or one compromise."""
        return uniform(derive_seed(self.seed, "generate", name), numbers).clip(1e-9)

    def habit(self, name: str, cards: np.ndarray, typical: float, spread: float) -> np.ndarray:
        """A log-normal value that is always the same for one card."""
        return typical * np.exp(spread * ndtri(self.draw(name, cards)))
