"""What is particular to the balanced ensembles. test_contract.py has what they share with every model."""

import numpy as np
import pytest
import safetensors.numpy
from sklearn.ensemble import AdaBoostClassifier

from dimbal.engine import memory, run
from dimbal.errors import DataError, UnavailableError
from dimbal.models.ensembles import ENSEMBLES, BalancedForest, SelfPaced
from dimbal.models.ensembles.draws import planned_draw
from dimbal.models.ensembles.stumps import BoostedStumps
from dimbal.table.design import Design
from tests.models.fitting import Counting, block_of, clusters, fit, quick, training_on

DATA = clusters(600, 3, gap=1.5)
ROWS = block_of(*clusters(200, 3, seed=1))


@pytest.mark.parametrize("kind", [model.kind for model in ENSEMBLES])
def test_blocks_do_not_change_the_model(kind):
    one, other = (fit(quick(kind), *DATA, block_rows=size).log_odds(ROWS) for size in (600, 33))
    np.testing.assert_allclose(one, other, atol=1e-5)
    assert abs(one - fit(quick(kind), *DATA, seed=1).log_odds(ROWS)).max() > 0.01


def test_one_pass_draws_for_all_members_unless_memory_is_short():
    roomy, tight = Counting(threads=3), Counting(memory=memory.AT_REST + 300_000)
    fits = [run(quick("balanced_forest").train(training_on(*DATA)), backend) for backend in (roomy, tight)]
    assert len(roomy.requests) == 1 < len(tight.requests)
    np.testing.assert_array_equal(*(fitted.log_odds(ROWS) for fitted in fits))


@pytest.mark.parametrize("kind", ["rusboost", "self_paced"])
def test_rows_that_do_not_fit_are_read_again_for_the_same_model(kind):
    streamed = run(quick(kind).train(training_on(*DATA)), Counting(memory=memory.AT_REST + 150_000))
    np.testing.assert_array_equal(streamed.log_odds(ROWS), fit(quick(kind), *DATA).log_odds(ROWS))


@pytest.mark.parametrize("count", [100, 9000])
def test_a_draw_of_many_strata_has_its_count_however_it_is_cut(count):
    draw = planned_draw(0, False, 10_000, count)
    by_block = np.concatenate([first + draw.positions(first, 2500) for first in range(0, 10_000, 2500)])
    assert sorted(by_block) == sorted(set(draw.positions(0, 10_000))) and len(by_block) == count


def test_a_member_that_fits_on_no_worker_is_refused_with_the_sizes():
    with pytest.raises(UnavailableError, match=r"where \d+ rows need about .*sampling_strategy"):
        run(quick("balanced_forest").train(training_on(*DATA)), Counting(memory=20_000))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_boosted_stumps_are_scikit_learn_s_adaboost(n_classes):
    numbers, labels, _ = clusters(400, n_classes, gap=1)
    numbers, weights = numbers.round(1), np.random.default_rng(0).random(400)
    ours, theirs = (
        kind(n_estimators=12).fit(numbers, labels, weights) for kind in (BoostedStumps, AdaBoostClassifier)
    )
    np.testing.assert_allclose(ours.predict_proba(numbers), theirs.predict_proba(numbers))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)


def test_self_paced_draws_move_from_easy_rows_to_equal_bins():
    sizes, hardness = np.array([9000, 500, 0, 400, 20, 50, 0, 0, 0, 50]), np.tile([0.01, 0.3, 0, 0.7, 0.9], 2)
    plans = (SelfPaced()._paced(sizes, sizes * hardness, {0: 100}, 0, index) for index in (1, 49))
    early, late = ([draw.count for draw in plan.values()] for plan in plans)
    assert early[0] > 75 and sum(early[:4]) == sum(late[:4]) == 100
    assert late[3:] == [20, 50, 50] and max(late[:3]) - min(late[:3]) <= 3


def test_stored_trees_with_a_branch_outside_them_are_refused():
    [(name, stored)] = fit(quick("balanced_forest"), *DATA).to_files().items()
    arrays = safetensors.numpy.load(stored)
    damaged = safetensors.numpy.save(arrays | {"right": arrays["right"] * 1000})
    with pytest.raises(DataError, match="invalid branches"):
        BalancedForest.load({name: damaged}, Design(4, (3,)))
