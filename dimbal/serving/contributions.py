"""Divides a saved model's raw score among the user's own columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dimbal.models.base import slices
from dimbal.models.explainers import Explainer, Parts
from dimbal.prepare.preparation import Preparation
from dimbal.serving.profile import Profile
from dimbal.serving.saved_model import SavedModel
from dimbal.table.block import Block
from dimbal.table.levels import MISSING, UNKNOWN
from dimbal.training.scorer import Scorer

_USUAL_ROWS = 256
_ORDERS = 4  # Each is also followed backwards, which makes the interaction of two columns exact.


@dataclass(frozen=True, eq=False)
class Contributions:
    scorer: Scorer
    n_classes: int
    usual: Block  # rows that stand for the training rows
    exact: Explainer | None

    @staticmethod
    def of(model: SavedModel) -> Contributions:
        scorer, preparation = model.scorer, model.scorer.preparation
        usual = _usual_rows(preparation, model.profile, model.layout.dtype)
        mean = preparation.design.matrix(preparation.apply(usual)).mean(axis=0, dtype=float)
        return Contributions(scorer, len(model.classes_), usual, scorer.fitted.explainer(mean))

    def for_class(self, block: Block, label: int) -> Parts:
        """A column for each feature. With the baseline, they add up to the class's raw log odds."""
        output, width = label if self.n_classes > 2 else 0, len(self._all_values(self.usual)[0])
        if self.exact:
            cells, scored = self.scorer.preparation.design.width * self.n_classes, 1
            found = [self._exact(self.exact, part, output) for part in slices(block, cells)]
        else:
            scored = self.scorer.positive
            found = [self._sampled(part, output) for part in slices(block, width * (width + 1))]
        sign = 1 if self.n_classes > 2 or label == scored else -1
        return sign * np.concatenate([parts for parts, _ in found]), sign * float(found[0][1])

    def baseline(self, label: int) -> float:
        return self.for_class(self.usual.take(slice(1)), label)[1]

    def _exact(self, explainer: Explainer, block: Block, output: int) -> Parts:
        preparation = self.scorer.preparation
        parts, baseline = explainer.contributions(preparation.design.matrix(preparation.apply(block)), output)
        sums = np.zeros((len(preparation.names) + len(preparation.levels), len(block)))
        for feature, of_input in zip(preparation.features_of_inputs, parts.T, strict=True):
            sums[feature] += of_input
        return sums.T, baseline

    def _sampled(self, block: Block, output: int) -> Parts:
        """Shapley values from a few orders: a usual row takes on the row's values one at a time."""
        own, random = self._all_values(block), np.random.default_rng(0)
        starts = self._all_values(self.usual)[_USUAL_ROWS // _ORDERS // 2 :: _USUAL_ROWS // _ORDERS]
        width, parts = own.shape[1], np.zeros(own.shape)
        for start in starts:
            forwards = random.permutation(width)  # the step at which each column changes
            for steps in (forwards, width - 1 - forwards):
                has_changed = steps < np.arange(width + 1)[:, None]
                scores = self._scores(np.where(has_changed, own[:, None], start).reshape(-1, width), output)
                parts += np.diff(scores.reshape(len(own), width + 1))[:, steps]
        return parts / (2 * _ORDERS), self._scores(starts, output).mean()

    @staticmethod
    def _all_values(block: Block) -> np.ndarray:
        return np.hstack([block.to_numpy(), block.codes], dtype=float)

    def _scores(self, values: np.ndarray, output: int) -> np.ndarray:
        like = self.usual.to_numpy()
        numbers, codes = np.split(values, [like.shape[1]], axis=1)
        return self.scorer.log_odds(_block(numbers.astype(like.dtype), codes.astype(np.int32)))[:, output]


def _usual_rows(preparation: Preparation, profile: Profile | None, dtype: type) -> Block:
    """Each number is the one that fills its gaps. Levels come as often as in training, or else equally."""
    codes = np.empty((_USUAL_ROWS, len(preparation.levels)), np.int32)
    for column, known in enumerate(preparation.known_codes):
        shares = np.ones(len(known))
        if profile:
            trained = profile.categorical[column]
            known = np.array([*known[known != MISSING], MISSING, UNKNOWN])
            shares = np.array([*trained.shares, trained.missing, trained.unknown])
        places = (np.arange(_USUAL_ROWS) + 0.5) / _USUAL_ROWS * shares.sum()
        codes[:, column] = known[np.searchsorted(shares.cumsum(), places)]
    return _block(np.tile(preparation.scaling.fill.astype(dtype), (_USUAL_ROWS, 1)), codes)


def _block(numbers: np.ndarray, codes: np.ndarray) -> Block:
    return Block(numbers, codes, np.zeros(len(codes), np.int16), np.arange(len(codes)))
