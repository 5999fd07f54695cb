"""A run folder: what is in it, and which job and input it belongs to."""

import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from dimbal.errors import JobError
from dimbal.formats import read_json, read_versioned, write_json
from dimbal.storage import Location, is_draft

_MADE_FROM_DATA = re.compile(r"_work/fits/.+|fits\.zip|(predictions|balanced/[^/]+)/part-\d{6}\.parquet")


class Claim(NamedTuple):
    """Identifies the job and input that a folder belongs to."""

    fingerprint: str  # of everything that decides the result
    job_fingerprint: str  # the same, without the input


@dataclass(frozen=True)
class RunFolder:
    root: Location

    @property
    def work(self) -> Location:
        """The folder for files that are needed only until the run finishes."""
        return self.root / "_work"

    @property
    def model(self) -> Location:
        """The model that ships."""
        return self.root / "model"

    @property
    def tested_model(self) -> Location:
        """The model that the test measured, if a refit ships in its place."""
        return self.root / "tested_model"

    @property
    def fits(self) -> Location:
        """Where each fit is saved as it finishes."""
        return self.work / "fits"

    @property
    def kept_fits(self) -> Location:
        """The archive of the fits that a finished run keeps for later jobs."""
        return self.root / "fits.zip"

    def manifest(self) -> dict[str, Any] | None:
        """None until the run has finished."""
        return read_versioned(self.root / "manifest.json")

    def check_free_for(self, claim: Claim) -> None:
        """Refuse other files, another job's work, and a finished run on other data."""
        files = self.root.stamps()
        names = [name for name in files if not name.startswith("_work/lease-") and not is_draft(name)]
        stored = read_json(self.root / "job.json") if "job.json" in names else None
        if names and not (isinstance(stored, dict) and stored.keys() >= {*Claim._fields}):
            raise JobError(
                f"{self.root} holds files that are not a dimbal run. Choose an empty or new folder."
            )
        if not stored or stored["fingerprint"] == claim.fingerprint:
            return
        same_job = stored["job_fingerprint"] == claim.job_fingerprint
        if "manifest.json" in names or (not same_job and any(n.startswith("_work/fits/") for n in names)):
            what = "this job on different data" if same_job else "a different job"
            raise JobError(
                f"{self.root} holds a run of {what}, and a run is never overwritten. Choose another folder, "
                "or put {fingerprint} in output.path."
            )

    def start_attempt(self, claim: Claim, job: dict[str, Any]) -> None:
        """Claim the folder, and remove whatever an unfinished attempt made from other data."""
        stored = read_json(self.root / "job.json")
        if stored and stored["fingerprint"] != claim.fingerprint:
            model = read_json(self.root / "model/model.json") or {"files": []}
            saved = {f"model/{name}" for name in ("model.json", *model["files"])}
            self._remove(lambda name: name in saved or bool(_MADE_FROM_DATA.fullmatch(name)))
        write_json(self.root / "job.json", claim._asdict() | {"submitted": time.time(), "job": job})

    def finish(self, manifest: dict[str, Any]) -> None:
        self._remove(lambda name: is_draft(name) and name.startswith(("predictions/", "balanced/", "model/")))
        write_json(self.root / "manifest.json", manifest)

    def _remove(self, should_remove: Callable[[str], bool]) -> None:
        for name in filter(should_remove, self.root.stamps()):
            (self.root / name).remove()


def remove_tree(folder: Location) -> None:
    """Only for folders that dimbal made for itself."""
    if folder.is_local:
        shutil.rmtree(folder.url, ignore_errors=True)
    else:
        for file in folder.files():
            file.remove()
