"""What the metrics need to know about a scored table, besides its classes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

DEFAULT_FALSE_POSITIVE_RATE = 0.01


@dataclass(frozen=True)
class MetricContext:
    positive: int  # position in the sorted classes
    alerts_per_day: float | None = None
    has_days: bool = False
    has_groups: bool = False
    has_amounts: bool = False
    has_weights: bool = False
    day_shares: Mapping[int, float] = field(default_factory=dict)  # the share of each day in the table
    false_positive_rate: float = DEFAULT_FALSE_POSITIVE_RATE  # at which `recall_at_fpr` is read

    @property
    def n_days(self) -> float:
        return round(sum(self.day_shares.values()), 9)

    def scored_classes(self, n_classes: int) -> list[int]:
        """The class that each column of log-odds stands for."""
        return list(range(n_classes)) if n_classes > 2 else [self.positive]
