import numpy as np

from dimbal.engine import compute
from dimbal.statistics.sample import evenly_spaced
from tests.tables import finish, table_of


def test_a_sample_reads_few_blocks_but_all_that_hold_a_rare_class():
    labels = (np.arange(10_000) % 3_333 == 777).astype(int)
    sample = finish(compute(evenly_spaced("sample", table_of(labels[:, None], labels, 50), 200)))
    assert sample.labels.sum() == 3
    assert 150 < len(sample) <= 203
    assert len(np.unique(sample.rows // 50)) < 25
    assert np.ptp(sample.rows) > 9_000
