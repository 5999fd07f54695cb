"""A fitted linear model, stored as its coefficients."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from dimbal.models.base import Fitted
from dimbal.models.explainers import LinearExplainer
from dimbal.models.scores import against_the_rest
from dimbal.table.block import Block
from dimbal.table.design import Design

_FILE = "linear.json"


@dataclass(frozen=True)
class Linear(Fitted):
    coef: np.ndarray  # (outputs, design.width): one output for two classes, else one for each
    intercept: np.ndarray  # (outputs,)
    design: Design
    softmax: bool = True  # or else each output was trained on its own, against the other classes
    n_passes: int = 0  # of the fit; it is not stored

    def log_odds(self, block: Block) -> np.ndarray:
        of_numbers, of_levels = np.split(self.coef, [self.design.n_numeric], axis=1)
        # Unlike `@`, this makes no float64 copy, and equal rows score the same at any position.
        margins = np.einsum("ij,kj->ik", block.to_numpy(), of_numbers) + self.intercept
        if self.design.levels:
            margins += np.column_stack([*map(self.design.one_hot(block).times, of_levels)])
        if not self.softmax and len(self.coef) > 1:
            margins = -np.logaddexp(0, -margins)  # The softmax then normalises the probabilities.
        return against_the_rest(margins)

    def explainer(self, usual: np.ndarray) -> LinearExplainer:
        return LinearExplainer(self.coef, self.intercept, usual, self.softmax)

    def to_files(self) -> dict[str, bytes]:
        stored = {"coef": self.coef.tolist(), "intercept": self.intercept.tolist(), "softmax": self.softmax}
        return {_FILE: json.dumps(stored).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], design: Design) -> Self:
        stored = json.loads(files[_FILE])
        coef, intercept = np.array(stored["coef"], float), np.array(stored["intercept"], float)
        return cls(coef, intercept, design, stored["softmax"])
