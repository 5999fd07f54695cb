"""The ensembles under imbalanced-learn's names."""

import inspect

import dask.array as da
import imblearn.ensemble
import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import dimbal
from dimbal import BalancedBaggingClassifier, BalancedRandomForestClassifier, JobError, RUSBoostClassifier

X, y = make_classification(400, 6, weights=[0.9], flip_y=0, class_sep=0.7, random_state=0)
X3, y3 = make_classification(400, 6, n_informative=3, n_classes=3, weights=[0.7, 0.2], random_state=0)


def class_sizes(model):
    return [member.class_count_.tolist() for member in model.estimators_]


@pytest.mark.parametrize("name", imblearn.ensemble.__all__)
def test_the_peer_s_parameters_keep_their_defaults_and_positions(name):
    ours, theirs = (inspect.signature(getattr(side, name)).parameters for side in (dimbal, imblearn.ensemble))
    assert {key: (ours[key].default, ours[key].kind) for key in theirs} == {
        key: (one.default, one.kind) for key, one in theirs.items()
    }
    positional = [key for key, one in theirs.items() if one.kind == one.POSITIONAL_OR_KEYWORD]
    assert list(ours)[: len(positional)] == positional


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        ({}, [39, 39]),
        ({"sampling_strategy": 0.5}, [78, 39]),
        ({"sampling_strategy": lambda labels: {0: 3 * int(labels.sum())}}, [117, 39]),
        ({"max_samples": 0.5}, [20, 20]),
        ({"max_samples": np.float32(0.5)}, [20, 20]),
        ({"sampler": dimbal.SMOTE()}, [361, 361]),
        ({"sampler": dimbal.SMOTE(), "sampling_strategy": "minority"}, [361, 361]),
    ],
)
def test_members_are_balanced_as_asked(settings, sizes):
    model = BalancedBaggingClassifier(GaussianNB(), 2, **settings).fit(X, y)
    assert class_sizes(model) == [sizes, sizes]


@pytest.mark.parametrize("estimator", [None, GaussianNB()])
@pytest.mark.parametrize("name", ["BalancedBagging", "EasyEnsemble", "SelfPacedEnsemble"])
def test_probabilities_follow_from_the_members(name, estimator):
    model = getattr(dimbal, f"{name}Classifier")(estimator=estimator, n_estimators=3, random_state=0)
    model.set_params(**({"max_features": 4, "bootstrap_features": True} if "Bagging" in name else {}))
    pairs = zip(model.fit(X3, y3).estimators_, model.estimators_features_, strict=True)
    by_member = np.array([member.predict_proba(X3[:, columns]) for member, columns in pairs])
    is_geometric = name == "EasyEnsemble" and estimator is None
    mean = np.exp(np.log(by_member).mean(axis=0)) if is_geometric else by_member.mean(axis=0)
    np.testing.assert_allclose(model.predict_proba(X3), mean / mean.sum(axis=1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("data", [(X, y), (X3, y3)])
def test_rusboost_is_the_peer_s_when_the_draw_keeps_every_row(data):
    settings = {"n_estimators": 8, "learning_rate": 0.5, "sampling_strategy": {0: int(np.sum(data[1] == 0))}}
    weights = np.random.default_rng(0).random(400)
    ours, theirs = (
        kind(GaussianNB(), **settings).fit(*data, weights)
        for kind in (RUSBoostClassifier, imblearn.ensemble.RUSBoostClassifier)
    )
    np.testing.assert_allclose(ours.predict_proba(data[0]), theirs.predict_proba(data[0]), atol=1e-5)
    np.testing.assert_allclose(
        ours.estimator_errors_, theirs.estimator_errors_[: len(ours.estimators_)], 1e-5
    )


def test_dask_input_gives_the_same_forest_and_a_larger_one_begins_with_it():
    small = BalancedRandomForestClassifier(3, random_state=0).fit(
        da.from_array(X, (70, 6)), da.from_array(y, 70)
    )
    large = BalancedRandomForestClassifier(5, random_state=0).fit(X, y)
    for one, other in zip(small.estimators_, large.estimators_, strict=False):
        np.testing.assert_array_equal(one.tree_.threshold, other.tree_.threshold)
    by_tree = [tree.feature_importances_ for tree in large.estimators_]
    np.testing.assert_allclose(large.feature_importances_, np.mean(by_tree, axis=0))


def test_out_of_bag_scores_know_nothing_of_a_row_s_label():
    noise = np.random.default_rng(0).permutation(y)
    model = BalancedRandomForestClassifier(25, bootstrap=True, oob_score=True, random_state=0).fit(X, noise)
    assert (
        model.oob_decision_function_[noise == 1, 1].mean()
        < 0.55
        < model.predict_proba(X)[noise == 1, 1].mean()
    )
    assert model.oob_score_ == np.mean(model.oob_decision_function_.argmax(axis=1) == noise)
    assert not hasattr(model.set_params(oob_score=False, n_estimators=2).fit(X, noise), "oob_score_")


@pytest.mark.parametrize("labels", [(1, 2), ("a", "b")])
@pytest.mark.parametrize(
    "with_weights",
    [
        lambda weights: RUSBoostClassifier(LogisticRegression(class_weight=weights), n_estimators=2),
        lambda weights: BalancedBaggingClassifier(LogisticRegression(class_weight=weights), 2),
        lambda weights: dimbal.SklearnClassifier(
            estimator="sklearn.linear_model.LogisticRegression", parameters={"class_weight": weights}
        ),
    ],
)
def test_an_inner_class_weight_names_labels(with_weights, labels):
    named, plain = (with_weights({key: 3}).set_params(random_state=0) for key in (labels[0], 0))
    np.testing.assert_array_equal(
        named.fit(X, np.array(labels)[y]).predict_proba(X), plain.fit(X, y).predict_proba(X)
    )


def test_members_without_probabilities_vote():
    model = BalancedBaggingClassifier(LinearSVC(), 2, random_state=0).fit(X, y)
    assert set(model.predict_proba(X)[:, 1].round(3)) == {0, 0.5, 1}
    assert not hasattr(model, "feature_importances_")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BalancedBaggingClassifier("tree"), "must be a classifier"),
        (BalancedBaggingClassifier(GaussianNB), "must be a classifier"),
        (BalancedBaggingClassifier(LinearRegression()), "must be a classifier"),
        (BalancedBaggingClassifier(GaussianNB(), max_depth=2), "Set it on estimator"),
        (BalancedBaggingClassifier(sampler="smote"), "must be a sampler"),
        (BalancedBaggingClassifier(sampler=dimbal.SMOTE), "must be a sampler"),
        (BalancedBaggingClassifier(sampler=dimbal.SMOTE(), sampling_strategy="majority"), "use 'auto'"),
        (RUSBoostClassifier(KNeighborsClassifier()), "Boosting weights the rows"),
        (BalancedRandomForestClassifier(max_samples=0.5), "Set bootstrap"),
        (RUSBoostClassifier(sampling_strategy="minority"), "use 'auto'"),
    ],
)
def test_wrong_settings_are_refused(model, message):
    with pytest.raises(JobError, match=message):
        model.fit(X, y)
