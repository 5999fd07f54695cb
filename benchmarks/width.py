"""Every sampler on awkward shapes and on each container: `python -m benchmarks.width [words of a name]`."""

from functools import partial

from benchmarks.data import SHAPES, awkward, card_like, text_like
from benchmarks.samplers import compare
from benchmarks.timing import heading, wanted

ROWS = 100_000
QUICK = ["SMOTE", "BorderlineSMOTE", "ADASYN", "RandomOverSampler", "NearMiss", "RandomUnderSampler"]
SLOW = ["TomekLinks", "EditedNearestNeighbours"]  # The peer compares all pairs.
CONTAINERS = ["NumPy", "pandas", "mixed pandas", "Dask array", "Dask frame", "mixed Dask frame", "Polars"]
TEXTS = {"sparse documents": (60, 1), "sparse short texts": (6, 200)}
CATEGORICAL = partial(awkward, "mostly categorical", ROWS)

CASES = {
    **{
        f"{name}, {shape}": (partial(awkward, shape, ROWS), name, {}, 1)
        for shape in SHAPES
        for name in QUICK + SLOW * (shape in ("2 columns", "10% minority"))
    },
    "SMOTENC, mostly categorical": (CATEGORICAL, "SMOTENC", {"categorical_features": [*range(4, 20)]}, 2),
    "SMOTEN, mostly categorical": (CATEGORICAL, "SMOTEN", {}, 2),
    **{
        f"{name}, {shape}": (partial(text_like, ROWS, *words), name, {}, 1)
        for shape, words in TEXTS.items()
        for name in ("SMOTE", "RandomOverSampler", "RandomUnderSampler")
    },
    **{
        f"{name}, {size:,} rows, {container}": (partial(card_like, size, size // 200), name, {}, 1, container)
        for size in (ROWS, 10 * ROWS)
        for container in CONTAINERS
        for name in QUICK
    },
}

if __name__ == "__main__":
    heading()
    for work, case in wanted(CASES).items():
        compare(work, *case)
