"""Chooses the rows that boosted trees need: rare classes, and the rows that a small pilot model finds hard.

Each row is kept with a chance that depends on its features and class. That multiplies the odds of a class by
its chance, so training adds the chance's logarithm to the class's margin, and scoring leaves it out. This is
local case-control sampling (Fithian and Hastie, 2014).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dimbal.engine import Constant, Lazy, compute, task, visit
from dimbal.events import note
from dimbal.kernels.draws import derive_seed, uniform
from dimbal.models.base import slices
from dimbal.models.booster import Booster
from dimbal.models.boosting import START, objective, train_booster, training_bytes
from dimbal.models.scores import prior_margins
from dimbal.statistics.sample import evenly_spaced
from dimbal.table.block import WEIGHT, Block
from dimbal.table.design import Design
from dimbal.table.table import Table

SMALL = 150_000  # Up to this many rows, all are used.
_MOST_BYTES = 2**29  # A constant, so that the workers cannot change the model.

_PILOT = {"n_estimators": 20, "learning_rate": 0.3, "max_depth": 4, "max_bin": 64, "min_child_weight": 5}
_PILOT_ROWS = 60_000
# Keeping `n` rows of other classes near each row of a class loses `1 / (n + 1)` of what they tell about the
# odds there. That costs more the smaller the class is, so `n` is `_RIVALS` over its size, within limits.
_RIVALS, _FEWEST_RIVALS_EACH, _MOST_RIVALS_EACH = 100_000, 8, 40
# However easy its rows look, a class keeps this many for each row of the rarest class, within these limits.
_KEPT_PER_RAREST, _FEWEST_OF_A_CLASS, _MOST_OF_A_CLASS = 2, 20_000, 200_000


def most_rows(design: Design, n_classes: int) -> int:
    return max(SMALL, _MOST_BYTES // training_bytes(1, design, n_classes))


@dataclass(frozen=True, eq=False)
class ImportanceSample:
    """The rule that says which rows are kept, and how they are corrected. Arrays have an entry per class."""

    pilot: Booster
    shift: np.ndarray  # from the pilot's margins to those of all the rows
    floor: np.ndarray  # the chance of the easiest row
    rivals: np.ndarray  # how many rows of other classes to keep near each row of this one
    mean_weight: np.ndarray
    total_weight: np.ndarray
    seed: int
    scale: float = 1.0  # of `rivals`; below 1 if the sample would be too large
    n_rows: int = 0  # expected

    @staticmethod
    async def of(rows: Table, design: Design, seed: int) -> ImportanceSample | None:
        """None if all the rows should be used."""
        if rows.n_rows <= SMALL:
            return None
        per_class = _PILOT_ROWS // len(rows.classes)
        seen = evenly_spaced("train-pilot", rows, per_class, all_blocks=True)
        sample = await compute(task("train-pilot-fit", _plan, seen, rows.class_counts, design, seed))
        limit = most_rows(design, len(rows.classes))
        if rows.n_rows <= min(2 * sample.n_rows, limit):  # It would save little.
            return None
        if sample.scale < 0.5:
            note(
                f"Boosted trees train on at most {limit:,} rows of this width, though more might help. "
                "Set sample = false to train on all of them."
            )
        return sample

    @property
    def base_margins(self) -> np.ndarray:
        """Where boosting on all the rows would start."""
        return prior_margins(self.total_weight)

    def blocks(self, table: Table) -> list[Lazy[Block]]:
        rule = Constant(self)
        return [visit("train-sample", _drawn, block, rule) for block in table.blocks]

    def draw(self, block: Block) -> Block:
        """The block's kept rows, with their weights and starting margins."""
        return Block.concat([self._draw(part) for part in slices(block, 8 * len(self.floor))])

    def _draw(self, block: Block) -> Block:
        by_class = self._chances_by_class(self._importance(block))
        chances = self._own_chances(block, by_class)
        kept = np.flatnonzero(uniform(self.seed, block.rows) < chances)
        block = block.take(kept)
        # Margins can stand in only for so many rows: too large a correction would make the first trees
        # overshoot. Weights do the rest, as when the classes are balanced.
        wanted = _KEPT_PER_RAREST * (self.total_weight.sum() - self.total_weight)
        least = wanted / np.maximum(self.total_weight, wanted)
        shares = np.maximum(by_class[:, kept].T, least)
        weights = block.weights * shares[np.arange(len(block)), block.labels] / chances[kept]
        logs = np.log(shares)
        offsets = logs[:, 1:] - logs[:, :1] if len(self.floor) == 2 else logs
        return block.with_extras(**{WEIGHT: weights, START: (self.base_margins + offsets).astype(np.float32)})

    def _importance(self, block: Block) -> np.ndarray:
        """(classes, rows): how much the other classes need each row as a rival, if it were of each class."""
        margins = self.pilot.margins(block).T
        if len(margins) == 1:
            margins = np.vstack([np.zeros_like(margins), margins])
        margins = margins + self.shift[:, None]
        odds = np.exp(margins - margins.max(axis=0))
        wanted = self.rivals[:, None] * odds / odds.sum(axis=0)
        return wanted.sum(axis=0) - wanted

    def _chances_by_class(self, importance: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(self.scale * importance, self.floor[:, None]), 1)

    def _own_chances(self, block: Block, by_class: np.ndarray) -> np.ndarray:
        """A row that weighs more than its class's mean is that much likelier to be kept."""
        chances = by_class[block.labels, np.arange(len(block))]
        if WEIGHT in block.extras:
            chances *= np.maximum(block.weights / self.mean_weight[block.labels], 1)
        return np.minimum(chances, 1)


def _drawn(block: Block, sample: ImportanceSample) -> Block:
    return sample.draw(block)


def _plan(seen: Block, counts: np.ndarray, design: Design, seed: int) -> ImportanceSample:
    """Half of the rows train the pilot, and the others say how large the sample will be."""
    n_classes = len(counts)
    limit = most_rows(design, n_classes)
    trains = uniform(derive_seed(seed, "pilot"), seen.rows) < 0.5
    trains |= (seen.class_counts(n_classes) == counts)[seen.labels]  # A class that is all here is rare.
    trained, spare = seen.only_extras().take(trains), seen.take(~trains)
    pilot = train_booster([trained], [], _PILOT | objective(n_classes), design, (), threads=1)
    shift = np.log(np.maximum(counts, 1) / np.maximum(trained.class_counts(n_classes), 1))
    wanted = np.clip(_KEPT_PER_RAREST * counts[counts > 0].min(), _FEWEST_OF_A_CLASS, _MOST_OF_A_CLASS)
    mean_weight = seen.class_weights(n_classes) / np.maximum(seen.class_counts(n_classes), 1)
    mean_weight = np.where(mean_weight > 0, mean_weight, 1)
    rivals = np.clip(_RIVALS / np.maximum(counts, 1), _FEWEST_RIVALS_EACH, _MOST_RIVALS_EACH)
    # Half the limit is left for the hard rows.
    floor = min(wanted, limit / (2 * n_classes)) / np.maximum(counts, 1)
    sample = ImportanceSample(
        pilot, shift, floor, rivals, mean_weight, mean_weight * counts, derive_seed(seed, "rows")
    )
    importance, n_spare = sample._importance(spare), spare.class_counts(n_classes)
    stands_for = (counts / np.maximum(n_spare, 1))[spare.labels]
    while True:
        chances = sample._own_chances(spare, sample._chances_by_class(importance))
        n_rows = counts[n_spare == 0].sum() + stands_for @ chances
        if n_rows <= limit or sample.scale < 1e-9:
            return replace(sample, n_rows=int(n_rows))
        sample = replace(sample, scale=0.9 * sample.scale)
