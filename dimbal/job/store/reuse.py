"""Finds the earlier run that `--reuse` names, and says whether its fits hold for this job."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dimbal import __version__, events
from dimbal.errors import DataError, JobError
from dimbal.job.store.folder import RunFolder
from dimbal.job.store.promotion import resolve_run
from dimbal.job.store.submission import Submission
from dimbal.storage import Location

# Every other key may change a fit, so a new key counts until it is listed here.
_FREE_KEYS = {"name", "date", "samplers", "models", "cv.select_by", "evaluate", "threshold", "gate", "output"}


def reusing(submission: Submission, run: str) -> Submission:
    """The submission, set to reuse the fits of `run` if they hold for it. Otherwise a warning says why not.

    `latest` alone is the last run to finish beside the submission's own, among those whose fits hold.
    """
    if run == "latest":
        earlier = _finished_beside(submission.folder)
    else:
        earlier = [resolve_run(Location(run, submission.job.output_storage))]
    for folder in earlier:
        if not _obstacle(folder, submission):
            events.emit("reusing", run=str(folder.root))
            return replace(submission, reused=folder)
    if earlier:
        why = f"The fits of {earlier[0].root} cannot be reused: {_obstacle(earlier[0], submission)}"
    else:
        why = f"There are no fits to reuse: no run in {submission.folder.root.parent} has finished"
    events.emit("warning", message=f"{why}. Every candidate is fitted afresh.")
    return submission


def _finished_beside(own: RunFolder) -> list[RunFolder]:
    """The last to finish comes first."""
    parent = own.root.parent
    paths = [name.split("/") for name in parent.stamps()]
    folders = [RunFolder(parent / path[0]) for path in paths if path[1:] == ["job.json"]]
    finished = []
    for folder in folders:
        with suppress(DataError, JobError):  # A damaged or newer run beside it must not stop this one.
            if manifest := folder.manifest():
                finished.append((manifest["finished"], folder))
    return [folder for _, folder in sorted(finished, key=lambda pair: pair[0], reverse=True)]


def _obstacle(earlier: RunFolder, submission: Submission) -> str | None:
    manifest = earlier.manifest()
    assert manifest
    if not earlier.kept_fits.exists():
        return (
            f"it has no {earlier.kept_fits.name}. Runs of dimbal 0.1.0 keep only the best model, as do runs "
            "whose output.fits_limit has no room for a fit"
        )
    if (version := manifest["versions"]["dimbal"]) != __version__:
        return f"it was made by dimbal {version}, and this is {__version__}"
    if changes := list(_changes(manifest["job"], submission.job.public())):
        return "; ".join(changes)
    if not submission.input_shows_changes:
        return "the input has no ETag or modification time to show that it is unchanged"
    if manifest["input_fingerprint"] != submission.input_fingerprint:
        return "the input files have changed since"
    return None


def _changes(then: Mapping[str, Any], now: Mapping[str, Any], table: str = "") -> Iterator[str]:
    for name in dict.fromkeys([*now, *then]):
        key, old, new = table + name, then.get(name), now.get(name)
        if key in _FREE_KEYS or old == new:
            continue
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _changes(old, new, f"{key}.")
        else:
            yield f"{key} was {_written(old)} and is {_written(new)}"


def _written(value: Any) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)
