"""The settings of SMOTETomek and SMOTEENN, and those of the samplers inside them."""

import numpy as np
import pytest

import dimbal
from dimbal import SMOTE, sampling
from dimbal.containers.inputs import Inputs
from dimbal.engine import compute
from dimbal.sampling.context import SamplingContext
from dimbal.table.block import Block
from dimbal.table.space import Space
from tests.container_kinds import blobs

X, y = blobs()
BOTH = pytest.mark.parametrize("name", ["SMOTETomek", "SMOTEENN"])


def rows(name, **parameters):
    return getattr(dimbal, name)(**parameters).fit_resample(X, y)[0]


def rows_in_a_job(name, job_seed, **parameters):
    inputs, sampler = Inputs(X, y), getattr(sampling, name).from_job(parameters)

    async def resampled():
        await inputs.use_features()
        context = SamplingContext(Space(np.zeros(4), np.ones(4)), job_seed, unattended=True)
        return await compute((await sampler.resample(await inputs.table(), context)).blocks)

    return Block.concat(inputs.run(resampled())).to_numpy()


@BOTH
def test_the_outer_seed_counts_where_the_inner_smote_has_none(name):
    for seed in (1, 2):
        np.testing.assert_array_equal(
            rows(name, smote=SMOTE(), random_state=seed), rows(name, random_state=seed)
        )
    assert not np.array_equal(rows(name, random_state=1), rows(name, random_state=2))
    found = rows(name, smote=SMOTE(random_state=1), random_state=2)
    np.testing.assert_array_equal(found, rows(name, random_state=1))


@BOTH
def test_in_a_job_the_nearest_seed_counts(name):
    def seeded(job_seed, **outer):
        return rows_in_a_job(name, job_seed, smote={"k_neighbors": 3}, **outer)

    assert not np.array_equal(seeded(1), seeded(2))
    np.testing.assert_array_equal(seeded(2, random_state=1), seeded(1))


@BOTH
def test_the_outer_strategy_counts_where_the_inner_smote_has_none(name):
    settings = {"sampling_strategy": 0.5, "random_state": 0}
    expected = rows(name, **settings)
    np.testing.assert_array_equal(rows(name, smote=SMOTE(random_state=0), **settings), expected)
    assert len(rows_in_a_job(name, 0, smote={"k_neighbors": 5}, **settings)) == len(expected)


def test_the_cleaners_passthrough_counts():
    found = rows("SMOTETomek", tomek=dimbal.TomekLinks(passthrough=[0]), random_state=0)
    assert set(found[:, 0]) <= set(X[:, 0])
