"""A job matched with its input and its run folder."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass

from dimbal.errors import DataError, JobError
from dimbal.job.config import Files, Job
from dimbal.job.folder import Claim, RunFolder
from dimbal.read.filters import parse_filters
from dimbal.read.listing import fingerprint, list_files
from dimbal.storage import Location


@dataclass(frozen=True)
class Submission:
    job: Job
    folder: RunFolder
    claim: Claim
    input_fingerprint: str
    input_bytes: int
    first_file: Location

    @staticmethod
    def of(job: Job) -> Submission:
        of_input = fingerprint(job.data.locations, job.data.filters)
        # The date counts only through the values that it filled in.
        decisive = {key: value for key, value in job.public().items() if key != "date"}
        claim = Claim(_hash([decisive, of_input]), _hash(decisive))
        name = re.sub(r"[/\\]|^\.", "-", job.name)
        path = job.output.path.replace("{name}", name).replace("{fingerprint}", claim.fingerprint)
        if unknown := re.search(r"\{\w+\}", path):
            raise JobError(
                f"output.path has {unknown[0]}, but knows only {{name}}, {{fingerprint}} and {{date}}."
            )
        root = Location(path, job.data.storage if job.output.storage is None else job.output.storage)
        check_apart(job.data, root)
        return Submission(job, RunFolder(root), claim, of_input, *size_and_first_file(job.data))


def check_unchanged(data: Files, input_fingerprint: str) -> None:
    """Readers notice a file that changes under them; only a new listing shows one that was added."""
    if fingerprint(data.locations, data.filters) != input_fingerprint:
        raise DataError("The input changed during the run. Run again once nothing else writes to it.")


def size_and_first_file(data: Files) -> tuple[int, Location]:
    files = list_files(data.locations, parse_filters(data.filters)).files
    return sum(file.stamp.size for file in files if file.stamp), files[0].location


def check_apart(data: Files, output: Location) -> None:
    for location in data.locations:
        below = f"{output.url}/".removeprefix(f"{location.url}/")
        if below != f"{output.url}/" and not re.search(r"(^|/)[_.]", below):
            raise JobError(
                f"{output} is inside the input {location}, and would be read as data. Write elsewhere."
            )


def _hash(value: object) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=6).hexdigest()
