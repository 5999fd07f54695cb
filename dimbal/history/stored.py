"""History features in files, so that they are computed once and each pass reads only what it needs."""

from __future__ import annotations

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from dimbal import __version__
from dimbal.engine import Lazy, call, compute, task, tree_reduce
from dimbal.history.encoding import Columns
from dimbal.history.features import History
from dimbal.history.recipe import Recipe
from dimbal.storage import Location

_INDEX = "index.json"


@dataclass(frozen=True, eq=False)
class StoredFeatures:
    """A file for each frame and table holds one column after another, as they lie in memory."""

    recipe: Recipe
    folder: Location
    sizes: list[int]  # of each frame
    complete_from: float  # The windows of a row before this time reach back beyond the data's start.

    def frames(self, names: Sequence[str], block_rows: int) -> list[Lazy[pd.DataFrame]]:
        """Block `i` holds `block_rows` rows from row `i * block_rows`, indexed from 0."""
        places = self._places(names)
        return [self._rows(places, start, block_rows) for start in range(0, sum(self.sizes), block_rows)]

    def rows(self, names: Sequence[str], first_row: int, n_rows: int) -> Lazy[pd.DataFrame]:
        return self._rows(self._places(names), first_row, n_rows)

    def _places(self, names: Sequence[str]) -> dict[str, tuple[int, int, np.dtype]]:
        """For each feature, its file's number, the bytes per row that come before it there, and its type."""
        places, dtypes = {}, self.recipe.dtypes
        for number, own in enumerate(_names_by_file(self.recipe)):
            offset = 0
            for name in own:
                places[name] = number, offset, dtypes[name]
                offset += dtypes[name].itemsize
        return {name: places[name] for name in names}

    def _rows(
        self, places: dict[str, tuple[int, int, np.dtype]], first: int, n_rows: int
    ) -> Lazy[pd.DataFrame]:
        sizes = np.array(self.sizes)
        starts, stops = ((row - (sizes.cumsum() - sizes)).clip(0, sizes) for row in (first, first + n_rows))
        runs = np.column_stack([np.arange(len(sizes)), sizes, starts, stops])[starts < stops]
        return call(_read, self.folder, places, runs)


async def store_features(history: History, folder: Location, shard_rows: int | None = None) -> StoredFeatures:
    """Compute the features into a folder that belongs to these rows, where `load_features` finds them."""
    recipe, scratch = history.recipe, folder / f"exchange-{uuid.uuid4().hex}"
    _empty(folder)
    sent = await history.send(scratch, shard_rows)
    for number, names in enumerate(_names_by_file(recipe)):  # In turn, so that one table is on disk twice.
        writes = [
            task("history-store", _write, part, names, folder / f"{number}-{frame}", is_source=True)
            for frame, part in enumerate(await sent[number].features())
        ]
        await compute(tree_reduce("history-store", len, writes))
        _empty(scratch / str(number))
    facts = {"sizes": history.survey.sizes, "complete_from": history.complete_from}
    (folder / _INDEX).write_bytes(json.dumps({"made_by": _made_by(recipe), **facts}).encode())
    return StoredFeatures(recipe, folder, history.survey.sizes, history.complete_from)


def load_features(recipe: Recipe, folder: Location) -> StoredFeatures | None:
    """What an earlier attempt stored, if it finished and every file is whole."""
    stamps = folder.stamps()
    if _INDEX not in stamps:
        return None
    index = json.loads((folder / _INDEX).read_bytes())
    if index["made_by"] != _made_by(recipe):
        return None
    dtypes = recipe.dtypes
    for number, names in enumerate(_names_by_file(recipe)):
        row_bytes = sum(dtypes[name].itemsize for name in names)
        for frame, size in enumerate(index["sizes"]):
            if getattr(stamps.get(f"{number}-{frame}"), "size", 0) != size * row_bytes:
                return None
    return StoredFeatures(recipe, folder, index["sizes"], index["complete_from"])


def _made_by(recipe: Recipe) -> dict[str, object]:
    return {"dimbal": __version__, "recipe": recipe.model_dump(mode="json")}


def _names_by_file(recipe: Recipe) -> list[list[str]]:
    first, *others = ([one.name for one in recipe.features(table)] for table in recipe.tables)
    return [first + recipe.calendar_names, *others]


def _empty(folder: Location) -> None:
    for file in folder.files():
        file.remove()


def _write(columns: Columns, names: list[str], file: Location) -> None:
    file.write_parts((columns[name].data for name in names), durable=False)


def _read(folder: Location, places: dict[str, tuple[int, int, np.dtype]], runs: np.ndarray) -> pd.DataFrame:
    ranges = [
        (f"{number}-{frame}", size * offset + start * dtype.itemsize, size * offset + stop * dtype.itemsize)
        for number, offset, dtype in places.values()
        for frame, size, start, stop in runs.tolist()
    ]
    parts = iter(folder.read_ranges(ranges))
    columns = {
        name: pd.arrays.ArrowExtensionArray(
            pa.array(np.frombuffer(b"".join(next(parts) for _ in runs), dtype))
        )
        for name, (_, _, dtype) in places.items()
    }
    return pd.DataFrame(columns, index=pd.RangeIndex((runs[:, 3] - runs[:, 2]).sum()), copy=False)
