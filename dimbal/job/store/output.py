"""What the commands that are not jobs write: a folder, complete when it has `_SUCCESS`, or one file."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from dimbal.errors import JobError
from dimbal.job.store.lease import Lease
from dimbal.storage import Location, is_draft

_PART_NAME = re.compile(r"part-\d{6}-dimbal-([0-9a-f]{8})\.parquet")


@dataclass(frozen=True)
class Draft:
    parts: Location  # where to write; Parquet readers skip it, as its folder's name starts with `_`
    scratch: Location
    marker: Location  # a file that exists, to check that workers see the folder
    lease: Lease


@contextmanager
def drafting(work: Location) -> Iterator[Draft]:
    """Locks the `work` folder, and deletes it at the end."""
    with Lease(work, resumable=False) as lease:
        attempt = work / uuid.uuid4().hex[:8]
        draft = Draft(attempt / "parts", attempt / "scratch", attempt / "started", lease)
        draft.marker.write_bytes(b"")
        yield draft


@contextmanager
def replacing(folder: Location, overwrite: bool) -> Iterator[Draft]:
    """The folder's files change only after the body has finished."""
    _replaceable_parts(folder, overwrite)  # Refuse a folder before writing a lease into it.
    with drafting(folder / "_dimbal") as draft:
        old, token = _replaceable_parts(folder, overwrite), draft.parts.parent.name
        yield draft
        draft.lease.confirm()
        new = {part: folder / part.name.replace(".", f"-dimbal-{token}.") for part in draft.parts.files()}
        _move_in(new, folder / "_SUCCESS")
        for name in old:
            (folder / name).remove()
        (folder / "_SUCCESS").write_bytes(b"")


@contextmanager
def replacing_file(file: Location, overwrite: bool) -> Iterator[Draft]:
    """After the body has finished, the file gets the draft's parts, in the order of their names."""
    if found := list(file.stamps()):
        if found != [""]:
            raise JobError(f"{file} is a folder. Name a file.")
        if not overwrite:
            raise JobError(f"{file} already exists. Pass --overwrite to replace it.")
    with drafting(file.parent / f".{file.name}.dimbal") as draft:
        yield draft
        draft.lease.confirm()
        file.write_parts(part.read_bytes() for part in whole_files(draft.parts))


@contextmanager
def replacing_files(folder: Location, names: Sequence[str], overwrite: bool) -> Iterator[Draft]:
    """After the body has finished, the folder gets the draft's parts of these names, in this order."""
    found = _contents(folder)
    refuse_foreign(folder, set(found) - set(names))
    if names[-1] in found and not overwrite:
        raise JobError(f"{folder} already holds output. Pass --overwrite to replace it.")
    with drafting(folder / "_dimbal") as draft:
        yield draft
        draft.lease.confirm()
        for name in names:
            (draft.parts / name).move_to(folder / name)


def whole_files(folder: Location) -> list[Location]:
    """Without any that a worker was writing when it died."""
    return [file for file in folder.files() if not is_draft(file.name)]


def _move_in(new: dict[Location, Location], success: Location) -> None:
    """Removes `_SUCCESS` and moves the new parts in. On failure, puts the folder back as it was."""
    was_complete = success.exists()
    try:
        success.remove()
        for part, target in new.items():
            part.move_to(target)
    except BaseException:
        for target in new.values():
            target.remove()
        if was_complete:
            success.write_bytes(b"")
        raise


def _contents(folder: Location) -> list[str]:
    return [name for name in folder.stamps() if not name.startswith(("_dimbal/", "."))]


def refuse_foreign(folder: Location, names: set[str]) -> None:
    """Stop if there are any `names` that dimbal did not write. An empty name means `folder` is a file."""
    if names:
        what = f"holds {min(names)}, which dimbal did not write" if min(names) else "is a file"
        raise JobError(f"{folder} {what}. Choose an empty or new folder.")


def _replaceable_parts(folder: Location, overwrite: bool) -> list[str]:
    names = _contents(folder)
    parts = {name: match[1] for name in names if (match := _PART_NAME.fullmatch(name))}
    refuse_foreign(folder, set(names) - {*parts, "_SUCCESS"})
    # The parts of one unfinished attempt can go. If two attempts left parts, one set may be complete.
    if parts and not overwrite and ("_SUCCESS" in names or len(set(parts.values())) > 1):
        raise JobError(f"{folder} already holds output. Pass --overwrite to replace it.")
    return list(parts)
