"""What the driver knows about a scored table besides its classes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Context:
    positive: int  # position in the sorted classes
    alerts_per_day: int | None = None
    has_days: bool = False
    has_groups: bool = False
    has_amounts: bool = False
    sampled_from: int | None = None  # the data's row count, if a split draws some of each day's rows by lot

    def scored_classes(self, n_classes: int) -> list[int]:
        """The class that each column of log-odds stands for."""
        return list(range(n_classes)) if n_classes > 2 else [self.positive]
