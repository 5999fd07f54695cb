"""Whether one candidate's lead over another is more than chance, from their scores on the same folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

FALSE_CLAIM_RATE = 0.05  # how often a lead may be called real, in each direction, where there is none
_SIGN_TEST_RATE = 0.005
_TIE = 1e-4


@dataclass(frozen=True)
class Lead:
    """By how much one candidate beats another on the average fold."""

    difference: float
    interval: tuple[float, float] | None  # None with a single fold
    folds_won: int
    folds: int

    @property
    def is_real(self) -> bool:
        return self.interval is not None and self.interval[0] > 0


def paired_lead(
    ours: Sequence[float], theirs: Sequence[float], picked_from: int = 1, largest: float = np.inf
) -> Lead:
    """Higher scores are better. `picked_from` is the number of candidates of which `ours` is the best.

    The interval stops at the `largest` lead that the metric allows.
    """
    pairs = zip(ours, theirs, strict=True)
    leads = np.array([0.0 if is_tie(a, b) else a - b for a, b in pairs])
    mean, n_folds, won = float(leads.mean()), len(leads), int((leads > 0).sum())
    if n_folds == 1:
        return Lead(mean, None, won, 1)
    from scipy.special import stdtrit

    # Folds share training rows, so their leads vary less than independent ones would. The second term is
    # Nadeau and Bengio's correction for that. Dividing the rate is Bonferroni's, for picking the best.
    error = leads.std(ddof=1) * np.sqrt(1 / n_folds + 1 / (n_folds - 1))
    margin = error * stdtrit(n_folds - 1, 1 - FALSE_CLAIM_RATE / picked_from)
    low, high = max(mean - margin, -largest), min(mean + margin, largest)
    # With many folds their range is an interval too (a sign test), so an outlier cannot hide a clear win.
    if picked_from * 0.5**n_folds <= _SIGN_TEST_RATE:
        low, high = max(low, leads.min()), min(high, leads.max())
    return Lead(mean, (float(low), float(high)), won, n_folds)


def is_tie(one: float, other: float) -> bool:
    """Whether two scores agree to four digits. Near 1, their distances from 1 must agree."""
    return abs(one - other) <= max(_TIE * min(abs(one), abs(1 - abs(one))), 1e-12)
