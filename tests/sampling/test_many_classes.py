"""A job resamples a small table of many classes in one task, with the same result."""

import numpy as np
import pytest

from dimbal import events, sampling
from dimbal.sampling.context import SamplingContext
from dimbal.table.space import Space
from tests.container_kinds import blobs
from tests.tables import collect, finish, table_of

TABLE = table_of(*blobs(range(20, 44, 2), apart=0.2))


@pytest.mark.filterwarnings("ignore:NearMiss-3")
@pytest.mark.parametrize("sampler", [sampling.SMOTE(), sampling.NearMiss(version=3, n_neighbors_ver3=1)])
def test_rows_and_notes_are_those_of_a_task_for_each_class(sampler):
    space, heard = Space(np.zeros(4), np.ones(4)), []
    expected = finish(sampler.resample(TABLE, SamplingContext(space, seed=0)))
    with events.listening(heard.append):
        found = finish(sampler.resample(TABLE, SamplingContext(space, seed=0, unattended=True)))
    assert (len(found.blocks), found.row_limit) == (1, expected.row_limit)
    np.testing.assert_array_equal(found.class_counts, expected.class_counts)
    np.testing.assert_array_equal(collect(found).rows, collect(expected).rows)
    np.testing.assert_array_equal(collect(found).to_numpy(), collect(expected).to_numpy())
    n_short = np.count_nonzero(found.class_counts < 20)
    assert sum(event["event"] == "note" for event in heard) == n_short
