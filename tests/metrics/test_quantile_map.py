import numpy as np
import pytest

from dimbal.metrics.quantile_map import Bands, QuantileMap
from tests.tables import collect, finish, table_of

SIZE = 40_000
LABELS = np.arange(SIZE) % 100 == 0
TRAINED, HELD_OUT = np.random.default_rng(0).normal(size=(2, SIZE)) + 2 * LABELS


def mapped(trained, held_out, target, block_rows=7000):
    tables = [table_of(scores[:, None], LABELS, block_rows) for scores in (trained, held_out, target)]
    bands = Bands.for_rows(tables[0].class_counts)
    mapping = QuantileMap.between(bands, *(finish(bands.quantiles("test", table))[0] for table in tables))
    return collect(tables[1].map(mapping)).to_numpy()[:, 0]


def test_a_change_of_level_and_spread_is_undone():
    np.testing.assert_allclose(
        mapped(TRAINED, HELD_OUT, 3 * TRAINED - 5)[abs(HELD_OUT) < 3],
        (3 * HELD_OUT - 5)[abs(HELD_OUT) < 3],
        atol=1e-6,
    )


def test_any_rising_change_of_scale_keeps_the_share_above_a_threshold():
    found = mapped(TRAINED, HELD_OUT, np.sinh(TRAINED))
    assert (np.diff(found[np.argsort(HELD_OUT)]) > 0).all()
    for threshold in (1, 2, 3):
        assert (found > np.sinh(threshold)).mean() == pytest.approx((threshold < HELD_OUT).mean(), rel=0.05)


def test_models_that_know_their_training_rows_by_heart_keep_their_scale():
    by_heart = np.where(LABELS, 10.0, -10.0)
    np.testing.assert_allclose(mapped(by_heart, HELD_OUT, by_heart), HELD_OUT, atol=1e-6)


def test_one_trees_leaves_are_shared_out_among_anothers():
    found = mapped(1.0 * (TRAINED > 0), 1.0 * (HELD_OUT > 0), 5.0 * (TRAINED > 1.5))
    assert (found == 5).mean() == pytest.approx((TRAINED > 1.5).mean(), rel=0.25)
    assert (found[HELD_OUT <= 0] == 0).all()


def test_blocks_make_no_difference():
    scores = TRAINED.round(1), HELD_OUT.round(1), np.exp(TRAINED)
    np.testing.assert_array_equal(mapped(*scores, block_rows=999), mapped(*scores, block_rows=SIZE))
