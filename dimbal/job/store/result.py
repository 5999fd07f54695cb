"""A finished run, for Python."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from dimbal.errors import JobError, did_you_mean
from dimbal.formats import read_json
from dimbal.job.store.promotion import resolve_model, resolve_run
from dimbal.storage import Location

if TYPE_CHECKING:
    import pandas as pd

    from dimbal.report.page import Framed
    from dimbal.serving.classifier import SavedClassifier


class Run:
    """A finished run: its results, its model and its report.

    Parameters
    ----------
    path : path or URL
        A run folder, a ``latest`` pointer, or the folder above either.
    storage_options : dict or None, default=None
        Options for fsspec, such as an S3 endpoint.

    Attributes
    ----------
    path : str
        The run folder.
    best : str
        The name of the best candidate.
    verdict : str
        In plain words, whether balancing helped.
    metrics : dict
        The contents of ``metrics.json``: every candidate's results.
    manifest : dict
        The contents of ``manifest.json``: how the run was made.
    diagnostics : dict
        The contents of ``diagnostics.json``: what the report's charts show.
    model : SavedClassifier
        The best candidate's model, as `load` returns it.

    Examples
    --------
    >>> import dimbal
    >>> from sklearn.datasets import load_breast_cancer
    >>> rows = load_breast_cancer(as_frame=True).frame
    >>> rows.to_parquet("rows.parquet")
    >>> job = {"data": {"path": "rows.parquet", "target": "target"}}
    >>> _ = dimbal.run(job, output="runs/first", quiet=True)
    >>> run = dimbal.Run("runs/first")
    >>> run.best in run.comparison().index
    True
    >>> value, low, high = run.intervals().loc["recall"]
    >>> low <= value <= high
    True
    >>> {"precision", "recall"} <= set(run.thresholds().columns)
    True
    """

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
        """Compare the candidates.

        Returns
        -------
        DataFrame
            A row for each candidate: the deciding metric over the folds, then every test metric.
        """
        metric = self.metrics["select_by"]
        rows = {}
        for result in self.metrics["candidates"]:
            cv, test = result["cv"][metric], result["test"] or {}
            row = {f"cv_{metric}": cv["mean"], "cv_std": cv["std"], "threshold": result["threshold"]}
            numbers = {name: value for name, value in test.items() if name not in ("confusion", "per_class")}
            rows[result["name"]] = row | numbers
        return _frame(list(rows.values()), index=list(rows)).rename_axis("candidate")

    def intervals(self, candidate: str | None = None) -> pd.DataFrame:
        """Show how sure each test metric is.

        Parameters
        ----------
        candidate : str or None, default=None
            A candidate's name, as in `comparison`. None is the best one.

        Returns
        -------
        DataFrame
            A row for each metric: its ``value``, and the ``low`` and ``high`` end of its 95% interval.
        """
        tested = self._tested(candidate)
        intervals = self._recorded(tested, "test_intervals", "intervals")
        rows = [{"value": tested["test"][name], **_ends(ends)} for name, ends in intervals.items()]
        return _frame(rows, index=list(intervals)).astype(float).rename_axis("metric")

    def differences(self, metric: str | None = None) -> pd.DataFrame:
        """Compare each finalist with the winner, on the same test rows.

        Parameters
        ----------
        metric : str or None, default=None
            A test metric. None is the one that chose the winner.

        Returns
        -------
        DataFrame
            A row for each other finalist: the ``difference``, which is its figure less the winner's, and the
            ``low`` and ``high`` end of the 95% interval.
        """
        known = self._recorded(self._tested(None), "test_intervals", "intervals")
        if (metric := metric or self.metrics["select_by"]) not in known:
            raise JobError(f"This run has no metric {metric!r}. {did_you_mean(metric, known)}")
        others = (one for one in self.metrics["candidates"] if one["test_difference"])
        found = {one["name"]: one["test_difference"][metric] for one in others}
        rows = [{"difference": one["difference"], **_ends(one["interval"])} for one in found.values()]
        frame = _frame(rows, index=list(found)).reindex(columns=["difference", "low", "high"])
        return frame.astype(float).rename_axis("candidate")

    def segments(self, column: str) -> pd.DataFrame:
        """Show the best candidate's test metrics for each value of a column.

        Parameters
        ----------
        column : str
            One of the job's ``evaluate.by``.

        Returns
        -------
        DataFrame
            A row for each value: ``rows``, ``positives``, ``alerts``, ``small``, the metrics, and the ends of
            their intervals, such as ``recall_low`` and ``recall_high``.
        """
        if column not in (segments := self._recorded(self.metrics, "segments", "segments")):
            hint = did_you_mean(column, segments) if segments else "Add it there, and submit the job again."
            raise JobError(f"The job's evaluate.by does not list {column!r}. {hint}")
        return _segment_frame(segments[column]).rename_axis(column)

    def periods(self) -> pd.DataFrame:
        """Show the best candidate's test metrics for each day or week.

        Returns
        -------
        DataFrame
            As `segments`, with a row for each period by its first date, and the ``days`` that it covers.
        """
        if not (periods := self._recorded(self.metrics, "periods", "figures by day or week")):
            raise JobError(
                "This run has no figures by day or week: they need timestamps or dates in data.time."
            )
        frame = _segment_frame(periods)
        return frame.set_axis(frame.index.astype("datetime64[us]")).rename_axis(self.metrics["period"])

    def windows(self) -> pd.DataFrame:
        """Show which times were trained, validated and tested on.

        Returns
        -------
        DataFrame
            The ``first`` and ``last`` time of each fold's two sides, and of the training and test rows.
        """
        if not (windows := self._recorded(self.metrics, "windows", "dates of its windows")):
            raise JobError("This run has no dates: its job has no data.time.")
        folds = enumerate(windows["folds"], 1)
        rows = {f"fold {number} {side}": times for number, fold in folds for side, times in fold.items()}
        rows |= {side: windows[side] for side in ("train", "test")}
        frame = _frame(list(rows.values()), index=list(rows)).rename_axis("window")
        return frame.astype("datetime64[us]") if isinstance(windows["trained_until"], str) else frame

    def thresholds(self, candidate: str | None = None, rows: str = "validation") -> pd.DataFrame:
        """Show what each threshold would do.

        Parameters
        ----------
        candidate : str or None, default=None
            A candidate's name, as in `comparison`. None is the best one.
        rows : {"validation", "test"}, default="validation"
            The out-of-fold rows of the cross-validation, or the test rows.

        Returns
        -------
        DataFrame
            A row for each threshold, the chosen one among them. The columns include the precision-recall and
            ROC curves.
        """
        curves = self._curves(candidate, rows)
        return _frame({name: values for name, values in curves.items() if name != "calibration"})

    def calibration(self, candidate: str | None = None, rows: str = "test") -> pd.DataFrame:
        """Compare the calibrated scores with how often rows are positive.

        Parameters
        ----------
        candidate : str or None, default=None
            A candidate's name, as in `comparison`. None is the best one.
        rows : {"validation", "test"}, default="test"
            The out-of-fold rows of the cross-validation, or the test rows.

        Returns
        -------
        DataFrame
            For each band of scores, their mean and the share of its rows that are positive.
        """
        return _frame(self._curves(candidate, rows)["calibration"])

    def learning_curve(self, candidate: str | None = None) -> pd.DataFrame:
        """Show how the final fit's loss fell.

        Parameters
        ----------
        candidate : str or None, default=None
            A candidate's name, as in `comparison`. None is the best one.

        Returns
        -------
        DataFrame
            The losses in each epoch. It is empty for a model that has no epochs.
        """
        return _frame(self._finalist(candidate)["epochs"])

    def influence(self) -> pd.DataFrame:
        """List the features that move the best candidate's scores most.

        Returns
        -------
        DataFrame
            A row for each of those features.
        """
        return _frame(self.diagnostics["influence"])

    def predictions(self) -> Any:
        """Read the scored test rows.

        Returns
        -------
        dask.dataframe.DataFrame
            The run's ``predictions/`` folder.
        """
        import dask.dataframe

        folder = self._root / "predictions"
        return dask.dataframe.read_parquet(folder.url, storage_options=dict(folder.options))

    def report(self) -> Framed:
        """Show the report in a notebook.

        Returns
        -------
        object
            ``report.html``, in a form that Jupyter displays.
        """
        from dimbal.report.page import Framed

        return Framed((self._root / "report.html").read_bytes().decode())

    def _finalist(self, candidate: str | None) -> dict[str, Any]:
        finalists = self.diagnostics["candidates"]
        if candidate and candidate not in finalists:
            raise JobError(
                f"This run has no curves for {candidate!r}; a grid is tested at its best point only. "
                f"{did_you_mean(candidate, finalists)}"
            )
        return finalists[candidate or self.best]

    def _tested(self, candidate: str | None) -> dict[str, Any]:
        self._finalist(candidate)
        return next(one for one in self.metrics["candidates"] if one["name"] == (candidate or self.best))

    def _recorded(self, figures: Mapping[str, Any], key: str, what: str) -> Any:
        if key not in figures:
            raise JobError(
                f"This run has no {what}: the version of dimbal that wrote it did not compute them. "
                "Submit its job again, with another output.path."
            )
        return figures[key]

    def _curves(self, candidate: str | None, rows: str) -> dict[str, Any]:
        if rows not in ("validation", "test"):
            raise JobError(f"rows must be 'validation' or 'test', not {rows!r}.")
        return self._finalist(candidate)[rows]


def load(
    run: str | os.PathLike[str],
    storage_options: Mapping[str, Any] | None = None,
    *,
    check: bool = True,
    threshold: Mapping[str, Any] | None = None,
) -> SavedClassifier:
    """Load a run's model, to score new rows.

    Parameters
    ----------
    run : path, URL or Run
        A run folder, its ``model/`` folder, or a ``latest`` pointer.
    storage_options : dict or None, default=None
        Options for fsspec, such as an S3 endpoint.
    check : bool, default=True
        Whether the model refuses rows in which a feature has gone missing, has only unknown levels or has
        changed its unit.
    threshold : dict or None, default=None
        The keys of a job's ``[threshold]`` table, for another threshold than the run's. It is chosen from the
        run's validation scores, and the run does not change.

    Returns
    -------
    SavedClassifier
        The model, with the run's preparation, calibration and threshold.

    Examples
    --------
    >>> import dimbal
    >>> from sklearn.datasets import load_breast_cancer
    >>> rows = load_breast_cancer(as_frame=True).frame
    >>> rows.to_parquet("rows.parquet")
    >>> job = {"data": {"path": "rows.parquet", "target": "target"}}
    >>> _ = dimbal.run(job, output="runs/first", quiet=True)
    >>> model = dimbal.load("runs/first")
    >>> model.predict_proba(rows).shape
    (569, 2)
    >>> model.predict(rows.head(3))
    array([0, 0, 0])
    >>> dimbal.load("runs/first", threshold={"rule": "recall", "value": 1.0}).threshold < model.threshold
    True
    """
    from dimbal.job.store.trained import TrainedRun
    from dimbal.serving.classifier import SavedClassifier

    folder = resolve_model(Location(os.fspath(run), storage_options or {}))
    trained = TrainedRun(SavedClassifier.open(folder, check), folder)
    return cast(SavedClassifier, trained.with_threshold(threshold).model)


def _ends(interval: list[float] | None, prefix: str = "") -> dict[str, float | None]:
    return dict(zip((f"{prefix}low", f"{prefix}high"), interval or (None, None), strict=True))


def _segment_frame(segments: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    rows = []
    for segment in segments.values():
        rows.append(row := dict(segment))
        for name, interval in row.pop("intervals").items():
            row |= _ends(interval, f"{name}_")
    frame = _frame(rows, index=list(segments))
    return frame.astype(dict.fromkeys(frame.select_dtypes(object), float))  # metrics that are never defined


def _frame(data: Any, index: list[str] | None = None) -> pd.DataFrame:
    """Following a run from the command line needs `Run`, and should not wait for pandas."""
    import pandas as pd

    return pd.DataFrame(data, index=index)
