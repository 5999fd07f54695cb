import numpy as np
import pytest

from dimbal.engine import compute
from dimbal.statistics.sample import evenly_spaced, proportional
from tests.tables import finish, table_of


def test_a_sample_reads_few_blocks_but_all_that_hold_a_rare_class():
    labels = (np.arange(10_000) % 3_333 == 777).astype(int)
    sample = finish(compute(evenly_spaced("sample", table_of(labels[:, None], labels, 50), 200)))
    assert sample.labels.sum() == 3
    assert 150 < len(sample) <= 203
    assert len(np.unique(sample.rows // 50)) < 25
    assert np.ptp(sample.rows) > 9_000


@pytest.mark.parametrize("sampled", [evenly_spaced, proportional])
def test_a_sample_of_all_blocks_is_the_same_however_they_are_cut(sampled):
    labels = np.arange(10_000) % 3 // 2
    tables = (table_of(labels[:, None], labels, size) for size in (50, 3_000))
    one, other = (finish(compute(sampled("sample", table, 200, all_blocks=True))) for table in tables)
    assert 150 < len(one) <= 400
    np.testing.assert_array_equal(one.rows, other.rows)
