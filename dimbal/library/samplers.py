"""The samplers that jobs use, with imbalanced-learn's interface."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import field
from typing import Any

from dimbal import sampling
from dimbal.containers.inputs import Inputs
from dimbal.library.sampler_base import Resampler


class SMOTE(Resampler, sampling.SMOTE):
    pass


class SMOTENC(Resampler, sampling.SMOTE):
    """SMOTE, with `categorical_features` (names, positions or a mask) as categories whatever their type."""

    categorical_features: Any = field(default="auto", kw_only=False)
    categorical_encoder: None = None

    def _categorical_columns(self, inputs: Inputs) -> Sequence[Hashable]:
        automatic = isinstance(self.categorical_features, str) and self.categorical_features == "auto"
        return () if automatic else inputs.named(self.categorical_features)


class SMOTEN(Resampler, sampling.SMOTEN):
    categorical_encoder: None = field(default=None, kw_only=False)

    def _categorical_columns(self, inputs: Inputs) -> Sequence[Hashable]:
        return inputs.columns


class BorderlineSMOTE(Resampler, sampling.BorderlineSMOTE):
    pass


class ADASYN(Resampler, sampling.ADASYN):
    pass


class RandomOverSampler(Resampler, sampling.RandomOverSampler):
    def _reads_features(self) -> bool:
        return self.shrinkage is not None


class NearMiss(Resampler, sampling.NearMiss):
    _groups_by_class = True


class RandomUnderSampler(Resampler, sampling.RandomUnderSampler):
    _groups_by_class = _keeps_index = True

    def _reads_features(self) -> bool:
        return False


class TomekLinks(Resampler, sampling.TomekLinks):
    pass


class EditedNearestNeighbours(Resampler, sampling.EditedNearestNeighbours):
    _groups_by_class = True


class SMOTETomek(Resampler, sampling.SMOTETomek):
    pass


class SMOTEENN(Resampler, sampling.SMOTEENN):
    _groups_by_class = True
