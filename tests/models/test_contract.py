"""What every model in the registry must do. test_saved.py takes each on through a job and a new process."""

from functools import cache

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from dimbal.engine import run, together
from dimbal.engine.backends import Cluster, Threads
from dimbal.errors import JobError
from dimbal.models import MODELS
from tests.models.fitting import QUICK, Counting, block_of, clusters, fit, quick, training_on

every_model = pytest.mark.parametrize("kind", MODELS)


@cache
def trained(kind, n_classes):
    return fit(quick(kind), *clusters(n_classes=n_classes))


def unseen(n_classes=2):
    return block_of(*clusters(400, n_classes, seed=1))


def auc(fitted):
    return roc_auc_score(unseen().labels, fitted.log_odds(unseen())[:, 0])


@every_model
def test_learns_two_classes(kind):
    assert auc(trained(kind, 2)) > 0.94
    assert np.mean((trained(kind, 2).log_odds(unseen())[:, 0] > 0) == unseen().labels) > 0.9


@every_model
def test_learns_three_classes(kind):
    scores = trained(kind, 3).log_odds(unseen(3))
    assert np.mean(scores.argmax(axis=1) == unseen(3).labels) > 0.85
    np.testing.assert_allclose((1 / (1 + np.exp(-scores))).sum(axis=1), 1)


@every_model
@pytest.mark.parametrize(("n_classes", "columns"), [(2, 1), (3, 3)])
def test_scores_are_finite_float64_for_any_block(kind, n_classes, columns):
    numbers, labels, codes = clusters(5, n_classes)
    far = block_of(numbers * 1e6, labels, codes)
    for block in (far, far.take(slice(1)), far.take(slice(0))):
        scores = trained(kind, n_classes).log_odds(block)
        assert (scores.shape, scores.dtype) == ((len(block), columns), np.float64)
        assert np.isfinite(scores).all()


@every_model
def test_is_repeatable_beside_other_fits_on_threads(kind):
    fits = [quick(kind).train(training_on(*clusters(), seed=seed)) for seed in (0, 1, 0)]
    first, _, again = run(together(fits), Threads())
    for fitted in (first, again):
        np.testing.assert_array_equal(fitted.log_odds(unseen()), trained(kind, 2).log_odds(unseen()))


def test_workers_give_the_same_models(client):
    models = [quick(kind, **({"epochs": 1} if "epochs" in QUICK.get(kind, {}) else {})) for kind in MODELS]
    training = training_on(*clusters(), block_rows=48)  # too many blocks for one task
    here = run(together(model.train(training) for model in models), Counting())
    there = run(together(model.train(training) for model in models), Cluster(client))
    for one, other in zip(here, there, strict=True):
        np.testing.assert_allclose(one.log_odds(unseen()), other.log_odds(unseen()), atol=1e-4)


@every_model
@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_the_same_from_its_files(kind, n_classes):
    fitted, block = trained(kind, n_classes), unseen(n_classes)
    reloaded = MODELS[kind].load(fitted.to_files(), training_on(*clusters()).design)
    np.testing.assert_array_equal(reloaded.log_odds(block), fitted.log_odds(block))


@every_model
def test_survives_input_sorted_by_label(kind):
    data = clusters()
    order = np.argsort(data[1], kind="stable")
    fitted = fit(quick(kind), *(array[order] for array in data), block_rows=32)
    assert auc(fitted) > auc(trained(kind, 2)) - 0.03
    assert np.mean((fitted.log_odds(unseen())[:, 0] > 0) == unseen().labels) > 0.9


@every_model
def test_respects_weights(kind):
    """Every row also appears with the wrong label, so only the weights say which is right."""
    numbers, labels, codes = clusters()
    doubled = np.tile(numbers, (2, 1)), np.append(labels, 1 - labels), np.tile(codes, (2, 1))
    assert auc(fit(quick(kind), *doubled, weight=np.repeat([5.0, 0.05], len(labels)))) > 0.9


@every_model
@pytest.mark.parametrize("present", [(0, 2), (0,)])
def test_a_class_without_rows_is_never_predicted(kind, present):
    numbers, labels, codes = clusters(400, 3)
    kept = np.isin(labels, present)
    fitted = fit(quick(kind), numbers[kept], labels[kept], codes[kept], n_classes=3)
    scores = fitted.log_odds(block_of(numbers[kept], labels[kept], codes[kept]))
    assert np.isfinite(scores).all()
    assert set(scores.argmax(axis=1)) == set(present)


@every_model
def test_a_mistyped_parameter_is_refused(kind):
    with pytest.raises(JobError, match="no parameter 'depht'"):
        quick(kind, depht=3)
