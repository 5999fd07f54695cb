"""The sampler that docs/design.md teaches with."""

import re
from pathlib import Path

import numpy as np

from dimbal.engine import run, together
from dimbal.sampling.context import SamplingContext
from dimbal.table.space import Space
from tests.tables import collect, table_of


def test_it_drops_the_far_rows_and_two_of_it_share_their_passes():
    [code] = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/design.md").read_text(), re.S
    )
    exec(code, names := {"__name__": __name__})
    y = np.arange(500) % 10 == 0
    X, reads = np.random.default_rng(0).normal(size=(500, 3)) + 2 * y[:, None], []
    table = table_of(X, y).map(lambda block: reads.append(1) or block).as_tasks("read")
    context = SamplingContext(Space(np.zeros(3), np.ones(3)), seed=0)

    def resampled(*radii):
        reads.clear()
        return run(together(names["DropOutliers"](radius=r).resample(table, context) for r in radii)), len(
            reads
        )

    (_, reads_alone), (tables, reads_together) = resampled(2), resampled(2, 3)
    assert reads_together == reads_alone
    distances = np.linalg.norm(X - X[~y].mean(axis=0), axis=1)
    for radius, kept in zip((2, 3), tables, strict=True):
        np.testing.assert_array_equal(collect(kept).rows, np.flatnonzero(y | (distances <= radius)))
