"""The numeric input that a category gains for the levels that `max_levels` cuts off."""

import json

import numpy as np
import pandas as pd
import pytest

from dimbal.models.base import Model
from dimbal.prepare.options import PrepareOptions
from dimbal.prepare.preparation import Preparation
from dimbal.prepare.target_encoding import NO_EVIDENCE, Prior
from dimbal.sampling.baselines import NoResampling
from dimbal.sampling.random_over import RandomOverSampler
from dimbal.sampling.smote import SMOTE
from dimbal.table.block import GROUP, PARENT, TIME, WEIGHT
from dimbal.table.encoding import encode_block
from dimbal.table.layout import Layout
from dimbal.training.steps import prepare
from tests.tables import collect, finish, table_of

N_ROWS, N_LEVELS = 6000, 200
LAYOUT = Layout(["x"], {"shop": pd.Index([f"s{i:03}" for i in range(N_LEVELS)], dtype=object)})
OPTIONS = PrepareOptions(max_levels=5)
RNG = np.random.default_rng(0)
NUMBERS, CODES = RNG.normal(size=(N_ROWS, 1)), RNG.integers(0, N_LEVELS + 1, N_ROWS)
LABELS = (RNG.random(N_ROWS) < np.where(CODES % 10 == 0, 0.6, 0.03)).astype(int)


class Spy(Model):
    """Its fitted model is what it was given to train on."""

    kind = "spy"

    async def train(self, training):
        return training


def trained(labels=LABELS, codes=CODES, sampler=None, block_rows=1000, extras=None, **options):
    async def steps():
        table = table_of(NUMBERS, labels, block_rows, codes[:, None], **(extras or {}))
        training_set = await prepare(table, LAYOUT, OPTIONS, 0, **options)
        return await (await training_set.resample(sampler or NoResampling())).train(Spy(), 0, print)

    return finish(steps())


def inputs(**options):
    return collect(trained(**options).fitted.rows).to_numpy()[:, 1]


def rare_rows():
    return ~np.isin(CODES, trained().preparation.levels[0])


def test_the_value_is_the_smoothed_odds_over_the_usual_odds():
    counts = np.array([[50.0, 0], [10, 10], [0, 0]])
    prior = Prior(np.array([1]), share=np.array([0.1]), correlation=np.array([0.2]))
    rates = (counts[:, 1] + 4 * 0.1) / (counts.sum(axis=1) + 4)
    np.testing.assert_allclose(prior.encode(counts)[:, 0], np.log1p(rates / (1 - rates) * 9), atol=1e-4)


def test_the_prior_recovers_a_beta_binomial_and_finds_nothing_in_noise():
    rng = np.random.default_rng(1)
    sizes = rng.integers(1, 40, 20_000)
    for rates, correlation in (rng.beta(1, 9, len(sizes)), 1 / 11), (0.1, 0):
        hits = rng.binomial(sizes, rates)
        prior = Prior.of(np.column_stack([sizes - hits, hits]), np.array([1]))
        assert prior.correlation[0] == pytest.approx(correlation, rel=0.1)


def test_a_rows_label_moves_the_values_of_its_level_but_not_its_own():
    row = np.flatnonzero(rare_rows() & (CODES % 10 > 0) & (LABELS == 0))[0]
    moved = inputs(labels=np.where(np.arange(N_ROWS) == row, 1, LABELS)) - inputs()
    assert abs(moved[row]) < 0.01 and moved[CODES[row] == CODES].max() > 0.1


def test_levels_with_a_column_are_not_encoded():
    values, rare = inputs(), rare_rows()
    np.testing.assert_allclose(values[~rare], NO_EVIDENCE)
    assert values[rare & (CODES % 10 == 0)].mean() > 2 > 0.5 > values[rare & (CODES % 10 > 0)].mean()


def test_a_row_sees_no_label_of_its_group():
    assert np.ptp(inputs(extras={GROUP: -CODES})) == 0


@pytest.mark.parametrize("extras", [{}, {TIME: RNG.permutation(N_ROWS).astype(float)}])
def test_ordered_rows_see_no_later_label(extras):
    times = extras.get(TIME, np.arange(N_ROWS))
    changed = np.where((CODES == 11) & (times > N_ROWS / 2), 1, LABELS)
    moved = abs(inputs(labels=changed, extras=extras, ordered=True) - inputs(extras=extras, ordered=True))
    assert moved[(CODES == 11) & (times <= N_ROWS / 2)].max() < 0.05 and moved[CODES == 11].max() > 0.5


@pytest.mark.parametrize("sampler", [RandomOverSampler(), SMOTE()])
def test_added_rows_have_their_parents_values(sampler):
    rows = collect(trained(sampler=sampler).fitted.rows)
    assert len(rows) > N_ROWS
    np.testing.assert_array_equal(rows.to_numpy()[:, 1], inputs()[rows.extras[PARENT]])


def test_rows_for_early_stopping_are_encoded_like_new_rows_and_teach_nothing():
    scorer = trained(stops_early=True)
    stopping = collect(scorer.fitted.stopping)
    expected = scorer.preparation.encoded[0].values_of(CODES[stopping.rows])
    np.testing.assert_array_equal(stopping.to_numpy()[:, 1:], expected)
    moved = np.where(np.isin(np.arange(N_ROWS), stopping.rows), 7, CODES)
    again = trained(codes=moved, stops_early=True).preparation.encoded[0]
    np.testing.assert_array_equal(again.values, scorer.preparation.encoded[0].values)


def test_weights_count_only_within_a_class():
    np.testing.assert_allclose(inputs(extras={WEIGHT: np.where(LABELS, 0.01, 70.0)}), inputs(), atol=2e-4)
    muted = inputs(extras={WEIGHT: np.where((CODES == 20) & (LABELS == 1), 0.0, 1.0)})
    assert muted[CODES == 20].max() < NO_EVIDENCE < inputs()[CODES == 20].min()


def test_blocks_do_not_change_the_values():
    np.testing.assert_array_equal(inputs(block_rows=97), inputs(block_rows=N_ROWS))


def test_several_classes_get_an_input_each():
    labels = np.where(RNG.random(N_ROWS) < 0.8, CODES % 3, 0)
    values = collect(trained(labels).fitted.rows).to_numpy()[:, 1:]
    assert values.shape[1] == 3 and (values.argmax(axis=1) == CODES % 3).mean() > 0.9


def test_it_is_the_same_after_storing_with_missing_and_unseen_levels():
    preparation = trained().preparation
    stored, layout = Preparation.from_json(json.loads(json.dumps(preparation.to_json(LAYOUT))))
    frame = pd.DataFrame({"x": 0.0, "shop": [*LAYOUT.levels["shop"], None, "unseen"]})
    expected = preparation.apply(encode_block(frame, LAYOUT))
    resumed = stored.renumbered(preparation.known_codes).apply(encode_block(frame, LAYOUT))
    for found in stored.apply(encode_block(frame, layout)), resumed:
        np.testing.assert_array_equal(found.to_numpy(), expected.to_numpy())
        np.testing.assert_array_equal(found.codes, expected.codes)
    missing, unseen = expected.to_numpy()[-2:, 1]
    assert missing > 2 and unseen == pytest.approx(NO_EVIDENCE)
