"""The neighbour search on Gaussian rows, where pruning helps least, beside faiss and scikit-learn."""

import numpy as np

from benchmarks.timing import apart, heading, median_time, report

QUERIES, REFERENCES, K = 10_000, 200_000, 5


def with_dimbal(queries, references):
    from dimbal.containers.inputs import Inputs
    from dimbal.engine import compute
    from dimbal.neighbors import nearest
    from dimbal.table.space import Space

    inputs = Inputs(np.vstack([references, queries]), np.repeat([0, 1], [len(references), len(queries)]))
    space = Space(np.zeros(queries.shape[1]), np.ones(queries.shape[1]))

    async def search():
        await inputs.use_features()
        table = await inputs.table()
        asked = await table.of_class("gather", 1).persist("gather")
        return await compute(await nearest("search", asked, table.only_classes([0]), K, space))

    return np.concatenate([found.rows for found in inputs.run(search())])


def with_faiss(queries, references):
    import faiss

    return faiss.knn(queries, references, K)[1]


def with_scikit_learn(queries, references):
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=K, n_jobs=-1).fit(references).kneighbors(queries)[1]


def timed(search, width):
    rows = np.random.default_rng(0).standard_normal((QUERIES + REFERENCES, width), np.float32)
    search(rows[:3_000], rows[-20_000:])
    return median_time(lambda: search(rows[:QUERIES], rows[QUERIES:]))


if __name__ == "__main__":
    heading()
    for width in (8, 29, 64):
        (ours, found), (faiss, _), (scikit_learn, expected) = (
            apart(search, timed, search, width) for search in (with_dimbal, with_faiss, with_scikit_learn)
        )
        work = f"Search, {width} columns, against {'faiss' if faiss < scikit_learn else 'scikit-learn'}"
        same = (np.sort(found) == np.sort(expected)).all(axis=1).mean()
        report(work, min(faiss, scikit_learn), ours, 2, f"{same:.2%} the same neighbours")
