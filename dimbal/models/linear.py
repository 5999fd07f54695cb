"""A fitted linear model, stored as its coefficients."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from dimbal.models.base import Fitted, slices
from dimbal.models.scores import against_the_rest
from dimbal.table.block import Block
from dimbal.table.design import Design

_FILE = "linear.json"


@dataclass(frozen=True)
class Linear(Fitted):
    coef: np.ndarray  # (outputs, design.width): one output for two classes, else one for each
    intercept: np.ndarray  # (outputs,)
    design: Design

    def log_odds(self, block: Block) -> np.ndarray:
        return against_the_rest(
            np.concatenate([self._margins(part) for part in slices(block, self.design.width)])
        )

    def _margins(self, block: Block) -> np.ndarray:
        # Unlike `@`, this makes no float64 copy, and equal rows score the same wherever they stand.
        return np.einsum("ij,kj->ik", self.design.matrix(block), self.coef) + self.intercept

    def to_files(self) -> dict[str, bytes]:
        return {
            _FILE: json.dumps({"coef": self.coef.tolist(), "intercept": self.intercept.tolist()}).encode()
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], design: Design) -> Self:
        stored = json.loads(files[_FILE])
        return cls(np.array(stored["coef"], float), np.array(stored["intercept"], float), design)
