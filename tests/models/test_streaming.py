from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import SGDRegressor
from sklearn.metrics import average_precision_score, log_loss

import dimbal
from dimbal.engine import run
from dimbal.errors import DataError, JobError
from dimbal.models import SGD, Logistic
from dimbal.models.incremental import partial_fit
from tests.container_kinds import blobs
from tests.models.fitting import Counting, block_of, clusters, fit, quick, training_on
from tests.tables import collect, finish, table_of


class Recorder:
    def __init__(self):
        self.batches = []

    def partial_fit(self, X, y, classes):
        self.batches.append((X[:, 0].astype(int), y))


def plain_arrays(block):
    return block.to_numpy(), block.labels, None


@pytest.mark.parametrize(("block_rows", "per_epoch"), [(1000, 1), (25, 5)])
def test_each_epoch_shows_every_row_once_with_the_classes_mixed(block_rows, per_epoch):
    table, given = table_of(np.arange(1000.0)[:, None], np.arange(1000) >= 900, block_rows), Recorder()
    algorithm = partial_fit("t", given, table, plain_arrays, n_columns=1, seed=0, classes=[0, 1], epochs=2)
    batches = finish(algorithm).batches
    first, second = np.split(np.concatenate([rows for rows, _ in batches]), 2)
    assert sorted(first) == sorted(second) == list(range(1000))
    assert list(first) != list(second)
    assert [labels.mean() for _, labels in batches] == [0.1] * 2 * per_epoch
    assert not given.batches


def test_streams_a_regressor():
    numbers = clusters()[0].astype(float)
    table = table_of(numbers, np.zeros(len(numbers)), target=numbers @ [1, -2, 0, 3])

    def arrays(block):
        return block.to_numpy(), block.extras["target"], None

    fitted = finish(partial_fit("t", SGDRegressor(random_state=0), table, arrays, n_columns=4, seed=0))
    np.testing.assert_allclose(fitted.coef_, [1, -2, 0, 3], atol=0.02)


def test_a_small_table_needs_no_round_for_each_epoch():
    backend = Counting()
    run(SGD().train(training_on(*clusters())), backend)
    assert len(backend.requests) < SGD().max_iter / 2


@pytest.mark.parametrize("block_rows", [1000, 8])
def test_keeps_the_best_epoch_by_the_loss_at_the_training_ratio(block_rows):
    numbers, labels, _ = clusters(200, gap=1)
    stopping, epochs = table_of(*clusters(400, seed=1, gap=1)[:2], 400), []
    balanced = (1 / np.bincount(labels))[labels] * 100
    model = quick("mlp", hidden_layer_sizes=[64, 64], epochs=100, n_iter_no_change=3, tol=0.0)
    fitted = fit(
        model, numbers, labels, block_rows=block_rows, stopping=stopping, epochs=epochs, weight=balanced
    )
    losses = [epoch["validation_loss"] for epoch in epochs]
    assert [epoch["epoch"] for epoch in epochs] == list(range(1, np.argmin(losses) + 5))
    held = collect(stopping)
    chances = 1 / (1 + np.exp(-fitted.log_odds(held)))
    even = (1 / np.bincount(held.labels))[held.labels]
    assert log_loss(held.labels, chances, sample_weight=even) == pytest.approx(min(losses))
    assert 0.3 < epochs[-1]["train_loss"] < epochs[0]["train_loss"] < 0.8


def test_a_handful_of_positives_does_not_decide_when_to_stop():
    numbers, labels, _ = clusters()
    misleading, epochs = table_of(numbers[:20], np.arange(20) < 3), []
    fitted = fit(SGD(), numbers, labels, stopping=misleading, epochs=epochs)
    np.testing.assert_array_equal(fitted.coef, fit(SGD(), numbers, labels).coef)
    assert len([epoch["validation_loss"] for epoch in epochs]) == SGD().max_iter


@pytest.mark.parametrize("weighted", [False, True])
def test_sgd_ranks_as_logistic_does_on_rare_positives_in_raw_units(weighted):
    random = np.random.default_rng(0)
    labels = (random.random(30_000) < 0.01).astype(int)
    numbers = (random.normal(size=(30_000, 6)) + labels[:, None]) * [1, 1, 1e3, 1e-1, 5, 1] + 100
    more = {"weight": np.where(labels, 50, 0.5)} if weighted else {}
    models = (fit(model, numbers, labels, block_rows=1000, **more) for model in (SGD(), Logistic()))
    ours, best = (average_precision_score(labels, m.log_odds(block_of(numbers, labels))) for m in models)
    assert ours > best - 0.02


def test_embeddings_have_the_stated_sizes_and_a_slot_for_unseen_levels():
    training = training_on(*clusters()[:2], np.zeros((900, 3)))
    training = replace(training, design=replace(training.design, levels=(2, 7, 300)))
    weights = finish(quick("embedding", epochs=1).train(training)).weights
    assert [weights[f"embeddings.{i}.weight"].shape for i in range(3)] == [(3, 1), (8, 4), (301, 50)]


def test_the_seed_matters_and_torchs_own_does_not():
    import torch

    def weights(seed, torch_seed):
        torch.manual_seed(torch_seed)
        return fit(quick("embedding", epochs=1), *clusters(), seed=seed).weights["output.weight"]

    assert (weights(0, 1) == weights(0, 2)).all()
    assert (weights(0, 1) != weights(1, 1)).any()


def test_a_gpu_that_is_not_there_is_an_error():
    with pytest.raises(JobError, match=r'device is "cuda:99", but PyTorch sees \d+ GPUs'):
        fit(quick("mlp", device="cuda:99"), *clusters())


def test_divergence_is_an_error():
    with pytest.raises(DataError, match="diverged"):
        fit(quick("mlp", learning_rate=1e30), *clusters())


@pytest.mark.parametrize(
    ("counts", "width", "room"), [((19_800, 200), 200, 1.5), ((8_000, *[200] * 9), 20, 1.15)]
)
def test_sgd_ends_near_the_optimum_with_rare_classes(counts, width, room):
    numbers, labels = blobs(counts, width, apart=0)
    numbers += np.random.default_rng(1).normal(0, 2 / width**0.5, (len(counts), width))[labels]
    losses = [
        log_loss(labels, model.fit(numbers, labels).predict_proba(numbers))
        for model in (dimbal.SGDClassifier(random_state=0), dimbal.LogisticRegression())
    ]
    assert losses[0] < room * losses[1], losses
