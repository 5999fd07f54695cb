"""What every model is given, and what it hands back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np

from dimbal.engine import Algorithm, Capacity
from dimbal.errors import JobError
from dimbal.formats import FORMAT_VERSION
from dimbal.models.explainers import Explainer
from dimbal.parameters import Configurable
from dimbal.table.block import Block
from dimbal.table.design import Design
from dimbal.table.table import Table

Epoch = dict[str, float]  # "epoch", "train_loss" and, with a stopping slice, "validation_loss"

SLICE_CELLS = 2**21


@dataclass(frozen=True)
class Unscaled:
    """Rows with prepared codes but raw numbers. A gap is `fill`; scaling is `(x - centre) / spread`."""

    rows: Table
    fill: np.ndarray
    centre: np.ndarray
    spread: np.ndarray


@dataclass(frozen=True)
class Training:
    rows: Table  # prepared and resampled, in row order: call `mixed` where the order matters
    design: Design
    seed: int
    stopping: Table | None = None  # prepared real rows for early stopping; None if there are too few
    on_epoch: Callable[[Epoch], None] = lambda epoch: None  # called on the driver as epochs finish
    unscaled: Unscaled | None = None  # for a model that scales as it reads, which saves a copy
    input_names: Sequence[str] = ()  # of the columns of `design.matrix`
    numeric_names: Sequence[str] = ()  # the first of those: the user's own numeric columns
    positive: int = 1  # the class that a two-class score is reported for
    # `await once(key, work)` does the work once for all the models that train on these rows.
    once: Callable[[Hashable, Callable[[], Algorithm[Any]]], Algorithm[Any]] = lambda key, work: work()


class Fitted(ABC):
    """A trained model. It travels between tasks, and is stored as files that hold no code."""

    rows_used: int | None = None  # set by a model that may train on fewer rows than it is given

    @abstractmethod
    def log_odds(self, block: Block) -> np.ndarray:
        """Finite float64 raw scores of a prepared block, which may be empty.

        Two classes give one column, for class 1. More give a column for each class against the rest.
        """

    def explainer(self, usual: np.ndarray) -> Explainer | None:
        """An exact way to divide `log_odds` among the columns, if the kind has one. Else they are sampled.

        `usual` is about the mean of the training rows, as a row of `Design.matrix`.
        """
        return None

    @abstractmethod
    def to_files(self) -> dict[str, bytes]:
        """The files that `Model.load` reads."""


class Model(Configurable):
    """A way to train, with its settings."""

    kind: ClassVar[str]  # its name in a job file
    libraries: ClassVar[tuple[str, ...]] = ()  # the large ones that a worker imports for it
    format_version: ClassVar[int] = FORMAT_VERSION  # the first that has this kind
    resamples: ClassVar[bool] = False  # whether it balances the classes itself, which the verdict must know

    @property
    def stops_early(self) -> bool:
        """Whether `train` wants `Training.stopping`."""
        return False

    @property
    def memory_remedy(self) -> str:
        """What to do, besides adding memory or undersampling, if `memory_needed` is too much."""
        return "use a model that streams"

    def memory_needed(self, n_rows: int, design: Design, n_classes: int, capacity: Capacity) -> int:
        """Bytes that one fit holds on a worker besides a few blocks. Jobs check this before training."""
        return 0

    async def train(self, training: Training) -> Fitted:
        raise NotImplementedError

    @classmethod
    def load(cls, files: Mapping[str, bytes], design: Design) -> Fitted:
        """The model that `Fitted.to_files` stored."""
        raise NotImplementedError


def slices(block: Block, width: int) -> list[Block]:
    """The block in at least one piece, each small enough to expand to `width` numbers a row."""
    step = max(1, SLICE_CELLS // max(width, 1))
    return [block.take(slice(start, start + step)) for start in range(0, max(len(block), 1), step)]


def require_extra(kind: str, module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise JobError(
            f'The {kind} model needs {module}. In a clone of dimbal, run `pip install ".[{extra}]"`, '
            "here and on every worker."
        )
