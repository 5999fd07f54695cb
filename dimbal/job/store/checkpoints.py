"""Saves each finished fit in the format of a saved model, for a resumed run or a later job to use again."""

import io
import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dimbal import __version__, events
from dimbal.formats import read_json
from dimbal.job.store.versions import own_versions
from dimbal.models.base import Model
from dimbal.selection.fitting import Fit
from dimbal.storage import Location
from dimbal.table.layout import Layout
from dimbal.training.scorer import Scorer


class StoredFits:
    """A fit that `folder` lacks is copied from `earlier`, which `archive_fits` wrote for another run."""

    def __init__(self, folder: Location, layout: Layout, earlier: Location | None = None) -> None:
        self._folder, self._layout, self._earlier = folder, layout, earlier
        self._saved_files = set(folder.stamps())
        self._archive: zipfile.ZipFile | None = None
        self._warnings: set[str] = set()

    def load(self, key: str, model: Model) -> Fit | None:
        if f"{key}/model.json" in self._saved_files:
            index = read_json(self._folder / key / "model.json")
            if fit := self._restore(index, model, lambda name: (self._folder / key / name).read_bytes()):
                return fit
        if fit := self._load_earlier(key, model):
            self.save(key, model, fit)
        return fit

    def save(self, key: str, model: Model, fit: Fit) -> None:
        codes = [levels.tolist() for levels in fit.scorer.preparation.known_codes]
        facts = {
            "dimbal": __version__,
            "libraries": own_versions(model),
            "facts": fit.facts,
            "codes": codes,
        }
        for name, data in fit.scorer.to_files(self._layout, facts).items():
            (self._folder / key / name).write_bytes(data)

    def _load_earlier(self, key: str, model: Model) -> Fit | None:
        if not self._earlier:
            return None
        try:
            archive = self._archive = self._archive or zipfile.ZipFile(io.BytesIO(self._earlier.read_bytes()))
            if f"{key}/model.json" not in archive.namelist():
                return None
            index = json.loads(archive.read(f"{key}/model.json"))
            return self._restore(index, model, lambda name: archive.read(f"{key}/{name}"))
        except (FileNotFoundError, zipfile.BadZipFile, zlib.error):
            self._warn(f"{self._earlier} is damaged or gone, so no more of its fits are reused.")
            self._earlier = None
            return None

    def _restore(self, index: dict[str, Any], model: Model, read: Callable[[str], bytes]) -> Fit | None:
        # Another version may split or train differently.
        if (index.get("dimbal"), index.get("libraries")) != (__version__, own_versions(model)):
            self._warn(
                f"The saved {index['kind']} fits are from another version of dimbal or of the model's "
                "library, so they are made again."
            )
            return None
        scorer, _ = Scorer.from_files(index, {name: read(name) for name in index["files"]})
        # Loading renumbers the levels, but this run's blocks hold the data set's codes, so restore those.
        preparation = scorer.preparation.renumbered([np.array(codes, np.int64) for codes in index["codes"]])
        return Fit(replace(scorer, preparation=preparation), index["facts"])

    def _warn(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            events.emit("warning", message=message)


def archive_fits(folder: Location, archive: Location, limit: int) -> None:
    """Compress the smallest of the fits in `folder` into one file, taking at most `limit` bytes of them."""
    stamps, sizes = folder.stamps(), Counter[str]()
    files = {name: key for name in sorted(stamps) if f"{(key := name.split('/')[0])}/model.json" in stamps}
    for name, key in files.items():
        sizes[key] += stamps[name].size
    by_size = sorted(sizes, key=sizes.__getitem__)
    totals = np.cumsum([sizes[key] for key in by_size])
    kept = set(by_size[: np.count_nonzero(totals <= limit)])
    if limit and len(kept) < len(sizes):
        events.emit("fits_dropped", kept=len(kept), fits=len(sizes), size=sizes.total())
    if not kept:
        archive.remove()
        return
    wanted = [(name, 0, stamps[name].size) for name, key in files.items() if key in kept]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for (name, _, _), data in zip(wanted, folder.read_ranges(wanted), strict=True):
            zipped.writestr(name, data)
    archive.write_parts([buffer.getbuffer()])
