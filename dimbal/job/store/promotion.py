"""The `latest` pointer: a small file beside the run folders that names the promoted one."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dimbal import events
from dimbal.errors import JobError
from dimbal.formats import FORMAT_VERSION, read_versioned, write_json
from dimbal.job.store.folder import RunFolder
from dimbal.storage import Location

_LOCK_SECONDS = 30.0


def promoted_run(parent: Location) -> RunFolder | None:
    pointer = _read_pointer(parent)
    return RunFolder(parent / pointer["run"]) if pointer else None


def check_still_exists(promoted: RunFolder) -> RunFolder:
    """The promoted run may have been deleted along with other old runs."""
    if not (promoted.root / "manifest.json").exists():
        raise JobError(
            f"The promoted run {promoted.root} is gone. Restore it, or delete "
            f"{promoted.root.parent / 'latest'} so that the next run to pass its gate is promoted."
        )
    return promoted


def promote(folder: RunFolder, manifest: dict[str, Any]) -> None:
    """Point at a finished run, unless the promoted one is for a later date, or the same date and newer."""
    parent = folder.root.parent
    new = {"run": folder.root.name, "date": manifest["job"]["date"], "finished": manifest["finished"]}
    if promoted_run(parent) == folder:
        return
    with _briefly_locked(parent / ".latest.lock"):
        current = _read_pointer(parent)
        if not current or (current["date"], current["finished"]) < (new["date"], new["finished"]):
            write_json(parent / "latest", {"format_version": FORMAT_VERSION, **new})
            events.emit("promoted", run=str(folder.root))
        elif current["run"] != new["run"]:
            events.note(
                f"latest stays at {current['run']}, the run for {current['date']}, which is more recent."
            )


def resolve_run(location: Location) -> RunFolder:
    """A finished run, given its folder, a `latest` pointer, or the folder that holds either."""
    if (location / "manifest.json").exists():
        return RunFolder(location)
    pointer = location if location.name == "latest" else location / "latest"
    if pointer.exists() and (promoted := promoted_run(pointer.parent)):
        return check_still_exists(promoted)
    if (location / "job.json").exists():
        raise JobError(f"The run in {location} has not finished. See: dimbal status {location}")
    paths = [name.split("/") for name in location.stamps()]
    runs = sorted(path[0] for path in paths if path[1:] == ["manifest.json"])
    gated = any(RunFolder(location / run).manifest()["gate"] for run in runs[:2])  # type: ignore[index]
    if len(runs) == 1 and not gated:
        return RunFolder(location / runs[0])
    choice = (
        f"None of its runs is promoted; name one of: {', '.join(runs[-10:])}." if runs else "Check the path."
    )
    raise JobError(f"{location} is not a finished run. {choice}")


def resolve_model(location: Location) -> Location:
    """A model's folder, given that folder or anything that `resolve_run` takes."""
    return location if (location / "model.json").exists() else resolve_run(location).root / "model"


@contextmanager
def _briefly_locked(lock: Location) -> Iterator[None]:
    """A lock that is still there after `_LOCK_SECONDS` was left by a dead process, and is taken over."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while not lock.create(uuid.uuid4().bytes) and time.monotonic() < deadline:
        time.sleep(0.1)
    try:
        yield
    finally:
        lock.remove()


def _read_pointer(parent: Location) -> dict[str, Any] | None:
    if list((parent / "latest").stamps()) not in ([], [""]):
        raise JobError(
            f"{parent / 'latest'} is a folder, but that name is for the promotion pointer. Rename it."
        )
    return read_versioned(parent / "latest")
