"""Saves each finished fit in the run folder, in the format of a saved model, so that a run can resume."""

from dataclasses import replace

import numpy as np

from dimbal import __version__
from dimbal.formats import read_json
from dimbal.selection.fitting import Fit
from dimbal.serving.probe import library_version
from dimbal.storage import Location
from dimbal.table.layout import Layout
from dimbal.training.scorer import Scorer


class StoredFits:
    def __init__(self, folder: Location, layout: Layout) -> None:
        self._folder, self._layout = folder, layout
        self._saved_files = set(folder.stamps())

    def load(self, key: str) -> Fit | None:
        if f"{key}/model.json" not in self._saved_files:
            return None
        index = read_json(self._folder / key / "model.json")
        # Another version may split or train differently.
        if (index.get("dimbal"), index.get("library")) != (__version__, library_version(index["kind"])):
            return None
        scorer, _ = Scorer.from_files(
            index, {name: (self._folder / key / name).read_bytes() for name in index["files"]}
        )
        # Loading renumbers the levels, but this run's blocks hold the data set's codes, so restore those.
        preparation = scorer.preparation.renumbered([np.array(codes, np.int64) for codes in index["codes"]])
        return Fit(replace(scorer, preparation=preparation), index["facts"])

    def save(self, key: str, fit: Fit) -> None:
        codes = [levels.tolist() for levels in fit.scorer.preparation.known_codes]
        facts = {
            "dimbal": __version__,
            "library": library_version(fit.scorer.kind),
            "facts": fit.facts,
            "codes": codes,
        }
        for name, data in fit.scorer.to_files(self._layout, facts).items():
            (self._folder / key / name).write_bytes(data)
