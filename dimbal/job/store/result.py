"""A finished run, for Python."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dimbal.errors import JobError, did_you_mean
from dimbal.formats import read_json
from dimbal.job.store.promotion import resolve_model, resolve_run
from dimbal.storage import Location

if TYPE_CHECKING:
    import pandas as pd

    from dimbal.report.page import Framed
    from dimbal.serving.classifier import SavedClassifier


class Run:
    """Opens a run folder, a `latest` pointer, or the folder above either."""

    def __init__(
        self, path: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None
    ) -> None:
        folder = resolve_run(Location(os.fspath(path), storage_options or {}))
        self._root = folder.root
        self.path = str(folder.root)
        self.manifest: dict[str, Any] = folder.manifest() or {}
        self.metrics: dict[str, Any] = read_json(self._root / "metrics.json")
        self.best: str = self.metrics["best"]
        self.verdict: str = self.metrics["verdict"]

    def __repr__(self) -> str:
        return f"<dimbal run {self.path}: {self.verdict}>"

    def _repr_html_(self) -> str:
        from dimbal.report.page import render_summary

        return render_summary(self.metrics, self.diagnostics, self.manifest)

    def __fspath__(self) -> str:
        return self._root.url

    @cached_property
    def model(self) -> SavedClassifier:
        return load(self._root.url, self._root.options)

    @cached_property
    def diagnostics(self) -> dict[str, Any]:
        return read_json(self._root / "diagnostics.json")

    def comparison(self) -> pd.DataFrame:
        """A row for each candidate: the deciding metric over the folds, then every test metric."""
        metric = self.metrics["select_by"]
        rows = {
            one["name"]: {f"cv_{metric}": one["cv"][metric]["mean"], "cv_std": one["cv"][metric]["std"]}
            | {"threshold": one["threshold"]}
            | {
                name: value
                for name, value in (one["test"] or {}).items()
                if name not in ("confusion", "per_class")
            }
            for one in self.metrics["candidates"]
        }
        return _frame(list(rows.values()), index=list(rows)).rename_axis("candidate")

    def thresholds(self, candidate: str | None = None, rows: str = "validation") -> pd.DataFrame:
        """What each threshold would do, on the out-of-fold `"validation"` rows or on the `"test"` rows.

        The columns hold the precision-recall and ROC curves too.
        """
        curves = self._curves(candidate, rows)
        return _frame({name: values for name, values in curves.items() if name != "calibration"})

    def calibration(self, candidate: str | None = None, rows: str = "test") -> pd.DataFrame:
        """For each band of calibrated scores, their mean and the share of rows that are positive."""
        return _frame(self._curves(candidate, rows)["calibration"])

    def learning_curve(self, candidate: str | None = None) -> pd.DataFrame:
        """The final fit's losses in each epoch. It is empty for a model that has no epochs."""
        return _frame(self._finalist(candidate)["epochs"])

    def influence(self) -> pd.DataFrame:
        """The features that move the best candidate's scores most."""
        return _frame(self.diagnostics["influence"])

    def predictions(self) -> Any:
        """The scored test rows, as a Dask frame."""
        import dask.dataframe

        return dask.dataframe.read_parquet(
            (self._root / "predictions").url, storage_options=dict(self._root.options)
        )

    def report(self) -> Framed:
        """`report.html`, for a notebook to show."""
        from dimbal.report.page import Framed

        return Framed((self._root / "report.html").read_bytes().decode())

    def _finalist(self, candidate: str | None) -> dict[str, Any]:
        finalists = self.diagnostics["candidates"]
        if candidate and candidate not in finalists:
            raise JobError(
                f"This run has no curves for {candidate!r}; a grid has them at its best point only. "
                f"{did_you_mean(candidate, finalists)}"
            )
        return finalists[candidate or self.best]

    def _curves(self, candidate: str | None, rows: str) -> dict[str, Any]:
        if rows not in ("validation", "test"):
            raise JobError(f"rows must be 'validation' or 'test', not {rows!r}.")
        return self._finalist(candidate)[rows]


def load(
    run: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None, *, check: bool = True
) -> SavedClassifier:
    """The model of a run folder, of a `model/` folder, or of the run that a `latest` pointer names.

    The model refuses rows in which a feature has gone missing, become unknown or changed its unit.
    With `check=False` it scores them.
    """
    from dimbal.serving.classifier import SavedClassifier

    return SavedClassifier.open(resolve_model(Location(os.fspath(run), storage_options or {})), check)


def _frame(data: Any, index: list[str] | None = None) -> pd.DataFrame:
    """Following a run from the command line needs `Run`, and should not wait for pandas."""
    import pandas as pd

    return pd.DataFrame(data, index=index)
