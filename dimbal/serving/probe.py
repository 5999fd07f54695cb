"""Checks that the installed library scores a model as it did when the model was saved."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import packages_distributions, version
from typing import Any

import numpy as np

from dimbal.errors import DimbalError, JobError
from dimbal.serving.profile import Profile
from dimbal.table.block import Block
from dimbal.training.scorer import Scorer

# dimbal scores the other kinds itself.
MODULES = {"sklearn": "sklearn", "boosted": "xgboost", "mlp": "torch", "embedding": "torch", "lstm": "torch"}
_ROWS = 32


def library_version(kind: str) -> str | None:
    """The version of the library that scores this kind of model."""
    return str(import_module(MODULES[kind]).__version__) if kind in MODULES else None


def library_requirement(kind: str) -> str | None:
    """That library and version, for pip."""
    if kind not in MODULES:
        return None
    package = packages_distributions()[MODULES[kind]][0]
    return f"{package}=={version(package).partition('+')[0]}"  # Only its own index has a build such as +cpu.


@dataclass(frozen=True)
class Probe:
    """A model's raw scores of fixed synthetic rows, and the version of the library that gave them."""

    kind: str
    version: str | None
    log_odds: list[list[float]] | None

    @staticmethod
    def of(scorer: Scorer, profile: Profile) -> Probe:
        if scorer.kind not in MODULES:
            return Probe(scorer.kind, None, None)
        try:
            log_odds = np.nan_to_num(_scores(scorer, profile)).tolist()
        except DimbalError:  # A few classifiers refuse any value that they have not seen.
            log_odds = None
        return Probe(scorer.kind, library_version(scorer.kind), log_odds)

    @staticmethod
    def stored(index: Mapping[str, Any], files: Mapping[str, bytes]) -> Probe:
        if "probe" in index:
            return Probe(**index["probe"])
        # Older models have no probe. Those of the sklearn kind do name their library's version.
        about = json.loads(files.get("estimator.json", b"{}"))
        return Probe(index["kind"], about.get("scikit-learn"), None)

    @contextmanager
    def explaining_version_errors(self) -> Iterator[None]:
        """If loading fails under another library version, report the version instead of damaged files."""
        try:
            yield
        except JobError:
            raise
        except Exception as error:
            if self._is_other_version:
                raise self._version_error(f"cannot use it ({error})") from None
            raise

    def verify(self, scorer: Scorer, profile: Profile | None, strict: bool) -> None:
        """Compare the probe's scores. If it has none, `strict` refuses another major or minor version."""
        if self.log_odds and profile:
            saved, now = np.array(self.log_odds), np.nan_to_num(_scores(scorer, profile))
            # Processors round differently, and log odds magnify that in a probability near 0 or 1.
            same_probability = abs(np.tanh(now / 2) - np.tanh(saved / 2)) < 1e-6
            if not (np.isclose(now, saved, rtol=1e-3, atol=1e-3) | same_probability).all():
                raise ValueError("it scores its probe rows differently")
        elif strict and self._is_other_version and _minor(self.version) != _minor(library_version(self.kind)):
            raise self._version_error(
                "may score it differently",
                " To use it unchecked, pass --no-check to `dimbal predict`, or check=False to dimbal.load.",
            )

    @property
    def _is_other_version(self) -> bool:
        return bool(self.version) and library_version(self.kind) != self.version

    def _version_error(self, problem: str, otherwise: str = "") -> JobError:
        package = MODULES[self.kind].replace("sklearn", "scikit-learn")
        return JobError(
            f"This model was saved with {package} {self.version}, and the installed "
            f"{library_version(self.kind)} {problem}. Run `pip install {package}=={self.version}`, or train "
            f"it again.{otherwise}"
        )


def _minor(version: str | None) -> list[str]:
    return (version or "").split(".")[:2]


def _scores(scorer: Scorer, profile: Profile) -> np.ndarray:
    """Saved models' probes depend on these very rows, so never change how they are drawn."""
    random = np.random.RandomState(0)  # NumPy promises that this generator's numbers never change.
    scaling, design = scorer.preparation.scaling, scorer.preparation.design
    numbers = random.standard_normal((_ROWS, design.n_numeric)) / 2
    for index, column in enumerate(profile.numeric):
        near = random.choice([scaling.fill[index], *column.edges], _ROWS)
        numbers[:, index] += (near - scaling.centre[index]) / scaling.spread[index]
    codes = (random.random_sample((_ROWS, len(design.levels))) * np.add(design.levels, 1)).astype(np.int32)
    return scorer.fitted.log_odds(Block(numbers, codes, np.zeros(_ROWS, np.int16), np.arange(_ROWS)))
