"""How far new rows are from a model's training rows, in each feature and in the score."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dimbal.serving.decision import carried_names
from dimbal.serving.profile import CategoryProfile, NumericProfile
from dimbal.serving.saved_model import SavedModel
from dimbal.statistics.stability import index_by_chance, stability_index
from dimbal.table.block import Block

SCORE = "score"

_RARE_DAY = 3  # times `by_day`. A few busy keys make a history feature's index heavy-tailed.


@dataclass(frozen=True, eq=False)
class _Reference:
    profile: NumericProfile | CategoryProfile
    n_rows: int  # that the profile was made from
    bins_of: Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Drift:
    """Counts rows in the bins of the stored profiles. Counts add up, and `indices` compares them."""

    references: dict[str, _Reference]  # the features in the model's order, then the score
    follows_time: list[str]  # features such as a weekday or a counter, which must differ from day to day
    of_history: list[str]

    @staticmethod
    def of(model: SavedModel, scores: Mapping[str, Any] | None) -> Drift:
        """`scores` is the run's `score_profile`. A model without a profile has no references."""
        if not (profile := model.profile):
            return Drift({}, [], [])
        names, known = carried_names(model.features, [SCORE]), model.scorer.preparation.known_codes
        references = [_Reference(one, profile.rows, one.bins_of) for one in profile.numeric]
        references += [
            _Reference(one, profile.rows, partial(one.bins_of, known=codes))
            for one, codes in zip(profile.categorical, known, strict=True)
        ]
        by_name = dict(zip(names, references, strict=True))
        if scores:
            of_score = NumericProfile(**scores["profile"])
            by_name[SCORE] = _Reference(of_score, scores["rows"], of_score.bins_of)
        timed = {name for name, one in zip(names, profile.numeric, strict=False) if one.sequential}
        timed |= {*(model.history.recipe.calendar_names if model.history else ())}
        of_history = [name for name in model.features if name not in model.own_features]
        return Drift(by_name, [name for name in names if name in timed], of_history)

    def counts(self, block: Block, scores: np.ndarray, keys: np.ndarray) -> dict[int, np.ndarray]:
        """For the rows of each key: (references, bins)."""
        distinct, positions = np.unique(keys, return_inverse=True)
        n_bins = max((len(one.profile.expected) for one in self.references.values()), default=0)
        counts = np.zeros((len(distinct), len(self.references), n_bins), np.int64)
        columns = [*block.to_numpy().T, *block.codes.T, scores]
        for index, (reference, values) in enumerate(zip(self.references.values(), columns, strict=False)):
            cells = positions * n_bins + reference.bins_of(values)
            counts[:, index] = np.bincount(cells, minlength=len(distinct) * n_bins).reshape(-1, n_bins)
        return dict(zip(distinct.tolist(), counts, strict=True))

    def indices(self, counts: np.ndarray) -> dict[str, float]:
        return {
            name: float(stability_index(one.profile.expected, own[: len(one.profile.expected)]))
            for (name, one), own in zip(self.references.items(), counts, strict=True)
        }

    def beyond(self, limit: float, counts: np.ndarray, is_whole_week: bool) -> list[str]:
        """Those whose index is above the limit by more than chance and their usual variation explain."""
        drifted = []
        for name, index in self.indices(counts).items():
            profile, n_expected = self.references[name].profile, self.references[name].n_rows
            usual = index_by_chance(int((profile.expected > 0).sum()), n_expected, counts[0].sum())
            if name in self.of_history:  # A key's rows share it for days, so a week does not even it out.
                usual += max(profile.by_weekday, _RARE_DAY * profile.by_day)
            elif not is_whole_week:
                usual += max(profile.by_weekday, profile.by_day)
            if index > limit + usual:
                drifted.append(name)
        return [name for name in drifted if name not in self.follows_time]
