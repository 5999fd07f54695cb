"""A job matched with its input and its run folder."""

from __future__ import annotations

import hashlib
import json
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from dimbal.errors import DataError, JobError
from dimbal.job.config.keys import Files, Job
from dimbal.job.store.folder import Claim, RunFolder
from dimbal.read.listing import Listing
from dimbal.storage import Location


@dataclass(frozen=True)
class Submission:
    job: Job
    folder: RunFolder
    claim: Claim
    input_fingerprint: str
    input_shows_changes: bool
    input_bytes: int
    first_file: Location
    snapshot: dict[str, Any] | None  # of a Delta or Iceberg table
    reused: RunFolder | None = None  # an earlier run whose fits hold for this job

    @staticmethod
    def of(job: Job) -> Submission:
        listing = job.data.listing()
        # If the listing cannot show changes to the input, no earlier run may be reused.
        of_input = listing.fingerprint if listing.shows_changes else uuid.uuid4().hex
        # The date matters only where {date} is used, and those values are already filled in.
        job_keys = {key: value for key, value in job.public().items() if key != "date"}
        claim = Claim(_hash([job_keys, of_input]), _hash(job_keys))
        name = re.sub(r"[/\\]|^\.", "-", job.name)
        path = job.output.path.replace("{name}", name).replace("{fingerprint}", claim.fingerprint)
        if unknown := re.search(r"\{\w+\}", path):
            raise JobError(
                f"output.path has {unknown[0]}, but knows only {{name}}, {{fingerprint}} and {{date}}."
            )
        root = Location(path, job.output_storage)
        root.check_can_lock()
        check_output_outside_input(job.data, root, "predictions/part-000000.parquet")
        snapshot = listing.snapshot.identity if listing.snapshot else None
        of_files = listing.fingerprint, listing.shows_changes, *size_and_first_file(listing)
        return Submission(job, RunFolder(root), claim, *of_files, snapshot)


def check_unchanged(data: Files, input_fingerprint: str) -> None:
    """Readers notice a file that changes under them; only a new listing shows one that was added."""
    if data.listing().fingerprint != input_fingerprint:
        raise DataError("The input changed during the run. Run again once nothing else writes to it.")


def size_and_first_file(listing: Listing) -> tuple[int, Location]:
    return sum(file.stamp.size for file in listing.files if file.stamp), listing.files[0].location


def check_output_outside_input(data: Files, output: Location, part: str = "part-000000.parquet") -> None:
    """`part` is the name of a typical file below `output`."""
    for location in data.locations:
        if _would_read(location.url, (output / part).url):
            raise JobError(
                f"{output} is inside the input {location}, and would be read as data. Write elsewhere."
            )


def _would_read(source: str, file: str) -> bool:
    """Whether `source`, as a path or as a glob, includes the file. Hidden folders below it are skipped."""
    from fsspec.utils import glob_translate

    folder, pattern = source, re.escape(source)
    if not file.startswith(f"{source}/"):
        folder = re.split(r"[*?\[]", source)[0].rpartition("/")[0]
        with suppress(ValueError):  # Listing the input will say what is wrong with the glob.
            pattern = glob_translate(source)
    is_inside = any(re.fullmatch(pattern, url) for url in accumulate(file.split("/"), "{}/{}".format))
    return is_inside and not re.search(r"/[_.]", file.removeprefix(folder))


def _hash(value: object) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=6).hexdigest()
