from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from dimbal.engine import Capacity, Once, run, together
from dimbal.engine.backends import Threads
from dimbal.models.boosting import START
from dimbal.models.importance_sample import SMALL, ImportanceSample, most_rows
from dimbal.table.block import WEIGHT
from dimbal.table.design import Design
from tests.models.fitting import Counting, block_of, quick, training_on
from tests.tables import collect

ROWS = SMALL + 10_000
RARE, THREE, EVEN = (0.99, 0.01), (0.96, 0.03, 0.01), (0.5, 0.5)


@cache
def rows_of(shares, gap=3.0, seed=0):
    random = np.random.default_rng(seed)
    labels = random.choice(len(shares), ROWS, p=shares)
    return random.standard_normal((ROWS, 2), np.float32) + gap * np.eye(3, 2, -1, np.float32)[labels], labels


def training_of(shares, gap=3.0, weights=None):
    training = training_on(*rows_of(shares, gap), block_rows=50_000)
    if weights is None:
        return training
    rows = training.rows.map(lambda block: block.with_extras(**{WEIGHT: weights[block.rows]}))
    return replace(training, rows=rows)


def trained(training, on=None, **settings):
    model = quick("boosted", n_estimators=25, max_depth=2, learning_rate=0.2, **settings)
    return run(model.train(training), on or Counting())


HEAVY_WEIGHTS = np.random.default_rng(2).lognormal(-0.5, 1, ROWS)
CASES = {
    "rare": (RARE, 3.0, None, {}),
    "weak signal": (RARE, 0.7, None, {}),
    "three classes": (THREE, 3.0, None, {}),
    "row weights": (RARE, 3.0, HEAVY_WEIGHTS, {}),
    "class weights": (RARE, 3.0, None, {"scale_pos_weight": 99.0}),
}


@pytest.mark.parametrize(("shares", "gap", "weights", "settings"), CASES.values(), ids=CASES)
def test_ranks_and_scores_as_all_the_rows_do(shares, gap, weights, settings):
    training, unseen = training_of(shares, gap, weights), block_of(*rows_of(shares, gap, seed=1))
    sampled, whole = (trained(training, sample=sample, **settings) for sample in ("auto", False))
    assert sampled.rows_used < ROWS / 2 < whole.rows_used == ROWS
    ours, theirs = (1 / (1 + np.exp(-fitted.log_odds(unseen)[:, -1])) for fitted in (sampled, whole))
    is_rarest = unseen.labels == len(shares) - 1
    assert average_precision_score(is_rarest, ours) > average_precision_score(is_rarest, theirs) - 0.01
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.08)


def test_keeps_the_rare_class_and_more_rows_where_the_signal_is_weak():
    sizes = []
    for gap in 4.0, 0.7:
        training = training_of(RARE, gap)
        sample = run(ImportanceSample.of(training.rows, training.design, 0))
        kept = sample.draw(collect(training.rows))
        assert kept.class_counts(2)[1] == training.rows.class_counts[1]
        assert len(kept) == pytest.approx(sample.n_rows, rel=0.1)
        sizes.append(len(kept))
    assert sizes[1] > 2 * sizes[0]


def test_balanced_classes_keep_their_weight_and_start_level():
    training = training_of(EVEN, 5.0)
    many = replace(training.rows, counts=training.rows.counts * 20)
    kept = run(ImportanceSample.of(many, training.design, 0)).draw(collect(training.rows))
    assert len(kept) < ROWS / 4
    np.testing.assert_allclose(kept.class_weights(2), training.rows.class_counts, rtol=0.03)
    np.testing.assert_allclose(kept.extras[START], 0, atol=0.02)


def test_keeps_every_row_where_few_are_easy():
    training = training_of(EVEN, 1.0)
    assert run(ImportanceSample.of(training.rows, training.design, 0)) is None


def test_threads_do_not_change_the_model_but_the_seed_does():
    training = training_of(RARE)
    one, several = trained(training), trained(training, Threads())
    np.testing.assert_allclose(one.trees.value, several.trees.value, atol=1e-6)
    assert one.rows_used == several.rows_used != trained(replace(training, seed=1)).rows_used


def test_the_blocks_do_not_change_the_model():
    by_label = np.argsort(rows_of(RARE)[1])  # Then most blocks lack the rare class, and could be skipped.
    numbers, labels = (array[by_label] for array in rows_of(RARE))
    few, many = (trained(training_on(numbers, labels, block_rows=size)) for size in (50_000, 3_000))
    assert few.rows_used == many.rows_used < ROWS / 2
    np.testing.assert_allclose(few.trees.value, many.trees.value, atol=1e-6)


def test_the_points_of_a_grid_share_one_pilot():
    training, on = replace(training_of(RARE), once=Once()), Counting()

    async def grid():
        return await together(quick("boosted", n_estimators=n).train(training) for n in (1, 2))

    assert [len(fitted.trees.roots) for fitted in run(grid(), on)] == [1, 2]
    assert sum(names.count("train-pilot-fit") for names in on.requests) == 1


def test_small_data_uses_every_row():
    numbers, labels = rows_of(RARE)
    assert trained(training_on(numbers[:SMALL], labels[:SMALL], block_rows=SMALL)).rows_used == SMALL


def test_the_sample_is_bounded_however_many_rows_there_are():
    training = training_of(EVEN, 0.5)
    many = replace(training.rows, counts=training.rows.counts * 100)
    design = Design(2)
    assert 0.8 < run(ImportanceSample.of(many, design, 0)).n_rows / most_rows(design, 2) <= 1
    assert quick("boosted").memory_needed(10**9, Design(30), 2, Capacity(2, 2, 2 * 10**9)) < 6e8


def test_a_rare_class_stays_whole_beside_two_that_fill_the_sample():
    training = training_of((0.5, 0.49, 0.01), 0.5)
    many = replace(training.rows, counts=training.rows.counts * [100, 100, 1])
    sample = run(ImportanceSample.of(many, training.design, 0))
    assert sample.scale < 0.5 and sample.n_rows <= most_rows(training.design, 3)
    assert sample.draw(collect(training.rows)).class_counts(3)[2] == training.rows.class_counts[2]


def test_stops_early_on_a_sample_of_the_watched_rows():
    watched = training_on(*rows_of(RARE, 1.0, seed=1), block_rows=ROWS).rows
    training = replace(training_of(RARE, 1.0), stopping=watched)
    model = quick("boosted", n_estimators=200, early_stopping_rounds=3)
    fitted = run(model.train(training))
    assert 1 < len(fitted.trees.roots) < 50
    assert (1 / (1 + np.exp(-fitted.log_odds(collect(watched))))).mean() == pytest.approx(0.01, rel=0.1)
