import pkgutil

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from dimbal.engine import run, together
from dimbal.errors import DataError, JobError, UnavailableError
from dimbal.models import Sklearn, Tree
from dimbal.models.estimator_files import TRUSTED_TYPES
from dimbal.models.gathered import gathered_size
from tests.models.fitting import Counting, block_of, clusters, fit, quick, training_on


class Homemade(DecisionTreeClassifier):
    def __setstate__(self, state):
        raise AssertionError("code from a model's files ran")


def sklearn(path, **parameters):
    return Sklearn.from_job({"estimator": path, **parameters})


@pytest.mark.parametrize(
    ("path", "parameters"),
    [
        ("sklearn.naive_bayes.GaussianNB", {}),
        ("sklearn.linear_model.SGDClassifier", {"alpha": 0.01}),
        ("sklearn.neural_network.MLPClassifier", {"hidden_layer_sizes": [8], "learning_rate_init": 0.05}),
        ("sklearn.svm.LinearSVC", {}),
        ("sklearn.neighbors.KNeighborsClassifier", {}),
        ("sklearn.ensemble.HistGradientBoostingClassifier", {"max_iter": 10}),
        ("xgboost.XGBClassifier", {"n_estimators": 10, "n_jobs": 1}),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_learn_and_reload(path, parameters, n_classes):
    block, fitted = (
        block_of(*clusters(300, n_classes, 1)),
        fit(sklearn(path, **parameters), *clusters(600, n_classes)),
    )
    scores = Sklearn.load(fitted.to_files(), fitted.design).log_odds(block)
    np.testing.assert_array_equal(scores, fitted.log_odds(block))
    assert np.mean((scores.argmax(axis=1) if n_classes > 2 else scores[:, 0] > 0) == block.labels) > 0.85


def test_a_streamed_classifier_needs_no_room_and_counts_each_row_once():
    model, training = sklearn("sklearn.naive_bayes.GaussianNB"), training_on(*clusters(), block_rows=16)
    fitted = run(model.train(training), Counting(memory=1000))
    np.testing.assert_array_equal(fitted.estimator.class_count_, training.rows.class_counts)
    assert model.memory_needed(10**9, training.design, 2, None) == 0


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({}, "Cannot import ''"),
        ({"estimator": "sklearn.ensemble.Forest"}, "Cannot import"),
        ({"estimator": "json.dumps"}, "not a classifier"),
        ({"estimator": "sklearn.linear_model.Ridge"}, "not a classifier"),
        ({"estimator": "sklearn.ensemble.IsolationForest"}, "not a classifier"),
        ({"estimator": "sklearn.mixture.GaussianMixture"}, "not a classifier"),
        ({"estimator": "sklearn.ensemble.VotingClassifier"}, "cannot be built"),
        ({"estimator": "sklearn.svm.SVC", "C": -1}, "'C' parameter"),
        ({"estimator": "sklearn.svm.SVC", "parameters": 3}, "must be a table"),
        ({"estimator": "sklearn.svm.SVC", "kernal": "rbf"}, "Did you mean 'kernel'"),
        ({"estimator": f"{__name__}.Homemade"}, "Homemade cannot be saved safely"),
    ],
)
def test_refused_before_training(parameters, message):
    with pytest.raises(JobError, match=message):
        Sklearn.from_job(parameters)


@pytest.mark.parametrize(
    ("path", "parameters", "message"),
    [
        ("sklearn.naive_bayes.MultinomialNB", {}, "Negative values"),
        ("sklearn.linear_model.LogisticRegression", {"dual": True}, "only dual=False"),
        ("sklearn.neighbors.KNeighborsClassifier", {"n_neighbors": 5000}, "n_neighbors <= n_samples_fit"),
    ],
)
def test_a_classifiers_own_refusal_is_a_bad_job(path, parameters, message):
    with pytest.raises(JobError, match=message):
        fit(sklearn(path, **parameters), *clusters()).log_odds(block_of(*clusters()))


def test_weights_are_not_dropped_in_silence():
    with pytest.raises(JobError, match="takes no row weights"):
        fit(sklearn("sklearn.neighbors.KNeighborsClassifier"), *clusters(), weight=np.ones(900))


@pytest.fixture
def forest():
    return fit(quick("sklearn", n_estimators=2), *clusters())


def test_unknown_types_are_not_loaded(forest):
    from skops import io

    with pytest.raises(DataError, match="Homemade, which could run code"):
        Sklearn.load(forest.to_files() | {"estimator.skops": io.dumps(Homemade())}, forest.design)


@pytest.mark.parametrize("name", TRUSTED_TYPES)
def test_each_trusted_type_still_has_the_name_that_skops_stores(name):
    trusted = pkgutil.resolve_name(name)
    assert f"{trusted.__module__}.{trusted.__name__}" == name


def test_damaged_trees_are_not_loaded(forest):
    forest.estimator.estimators_[1].tree_.children_left[0] = 10**6
    tree = fit(Tree(), *clusters())
    tree.arrays["right"][0] = 0
    for model, fitted in (Sklearn, forest), (Tree, tree):
        with pytest.raises(DataError, match="damaged"):
            model.load(fitted.to_files(), fitted.design)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_tree_is_scikit_learns(n_classes):
    numbers, labels, _ = clusters(n_classes=n_classes)
    peer = DecisionTreeClassifier(max_depth=4, random_state=0).fit(numbers, labels)
    unseen = block_of(*clusters(seed=1)[:2])
    chances = 1 / (1 + np.exp(-fit(Tree(max_depth=4), numbers, labels).log_odds(unseen)))
    np.testing.assert_allclose(
        chances, peer.predict_proba(unseen.to_numpy())[:, -chances.shape[1] :], atol=1e-5
    )


@pytest.mark.parametrize("kind", ["tree", "sklearn", "boosted"])
def test_a_fold_too_large_is_refused_with_the_sizes(kind):
    with pytest.raises(UnavailableError, match=r"900 rows needs? about [\d.]+ kiB.* 10.00 kiB"):
        run(quick(kind).train(training_on(*clusters())), Counting(memory=10240))


@pytest.mark.parametrize(
    ("threads", "room_for", "fewest", "most"), [(2, 5, 2, 4), (4, 2, 1, 1), (1, 99, 5, 5)]
)
def test_as_many_fits_run_at_once_as_memory_allows(threads, room_for, fewest, most):
    training = training_on(*clusters())
    backend = Counting(threads, room_for * gathered_size(900, training.design.width))
    run(together(Tree().train(training) for _ in range(5)), backend)
    assert fewest <= max(map(len, backend.requests)) <= most
