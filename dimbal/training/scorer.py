"""Turns rows into raw scores, and is saved as a model's files."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dimbal.models import MODELS
from dimbal.models.base import Fitted
from dimbal.prepare.preparation import Preparation
from dimbal.table.block import AMOUNT, DAY, GROUP, WEIGHT, Block
from dimbal.table.layout import Layout


@dataclass(frozen=True, eq=False)
class Scorer:
    """A fitted model with the preparation that it was trained on."""

    preparation: Preparation
    kind: str
    fitted: Fitted
    positive: int

    def log_odds(self, block: Block) -> np.ndarray:
        """Raw scores: one column, for the positive class, or with more than two classes a column for each."""
        log_odds = self.fitted.log_odds(self.preparation.apply(block))
        return -log_odds if log_odds.shape[1] == 1 and not self.positive else log_odds

    def scored(self, block: Block) -> Block:
        """The block with its raw scores in place of its features."""
        bare = block.only_extras(WEIGHT, AMOUNT, DAY, GROUP)
        return replace(bare, numbers=self.log_odds(block), codes=block.codes[:, :0].copy())

    def to_files(self, layout: Layout, facts: Mapping[str, Any]) -> dict[str, bytes]:
        """The model's own files, then `model.json`, which lists them."""
        files = self.fitted.to_files()
        index = {**facts, "kind": self.kind, "positive_index": self.positive, "files": list(files)}
        index["features"] = self.preparation.to_json(layout)
        return files | {"model.json": json.dumps(index, indent=1, allow_nan=False).encode()}

    @staticmethod
    def from_files(index: Mapping[str, Any], files: Mapping[str, bytes]) -> tuple[Scorer, Layout]:
        preparation, layout = Preparation.from_json(index["features"])
        fitted = MODELS[index["kind"]].load(files, preparation.design)
        return Scorer(preparation, index["kind"], fitted, index["positive_index"]), layout


def scored(block: Block, scorer: Scorer) -> Block:
    """`Scorer.scored`, with the block first, as `Table.map` wants it."""
    return scorer.scored(block)
