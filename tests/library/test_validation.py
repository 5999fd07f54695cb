import dask.array as da
import imblearn.pipeline
import numpy as np
import pandas as pd
import pytest
from dask_ml.wrappers import Incremental
from sklearn import model_selection as peer
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dimbal
from dimbal import JobError, cross_val_score, cross_validate, make_pipeline, train_test_split
from tests.container_kinds import KINDS, arrays, blobs, contained

TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
ANY_CLASSES = ["accuracy", "balanced_accuracy", "f1_macro", "f1_weighted", "matthews_corrcoef"]


def assert_same_scores(estimator, kind, X, y, cv, **options):
    found = cross_validate(estimator, *contained(kind, X, y), cv=cv, **options)
    expected = peer.cross_validate(estimator, X, y, cv=cv, **options)
    assert found.keys() == expected.keys()
    for key in found.keys() - {"fit_time", "score_time"}:
        np.testing.assert_allclose(found[key], expected[key], err_msg=key)


@pytest.mark.parametrize("kind", KINDS)
def test_a_tree_on_iris_scores_as_in_scikit_learn(kind):
    scoring = [
        *ANY_CLASSES,
        "precision_macro",
        "recall_macro",
        "neg_log_loss",
        "neg_brier_score",
        "roc_auc_ovr",
    ]
    cv = dimbal.StratifiedKFold(3, shuffle=True, random_state=0)
    assert_same_scores(TREE, kind, *load_iris(return_X_y=True), cv, scoring=scoring, return_train_score=True)


@pytest.mark.parametrize("kind", KINDS)
def test_a_regression_tree_on_boston_scores_as_in_scikit_learn(kind, datasets):
    houses = pd.read_csv(datasets / "BostonHousing.csv")
    X, y = houses.drop(columns="MEDV").to_numpy(), houses["MEDV"].to_numpy()
    scoring = ["r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
    assert_same_scores(DecisionTreeRegressor(max_depth=4, random_state=0), kind, X, y, 3, scoring=scoring)


@pytest.mark.parametrize("estimator", [TREE, LogisticRegression(), GaussianNB()])
def test_binary_scores_merge_exactly_from_blocks_on_real_workers(client, estimator):
    names = [*ANY_CLASSES, "precision", "recall", "f1", "roc_auc", "average_precision", "neg_brier_score"]
    scoring = {name: name for name in names} | {"f2": make_scorer(fbeta_score, beta=2)}
    assert_same_scores(estimator, "dask-frame", *blobs((20_000, 900)), 2, scoring=scoring)


@pytest.mark.parametrize("kind", ["numpy", "dask-array"])
def test_recall_at_a_false_positive_rate_is_a_scorer(kind):
    X, y = blobs((2_000, 100))
    found = cross_val_score(GaussianNB(), *contained(kind, X, y), cv=2, scoring="recall_at_fpr")
    for value, (train, test) in zip(found, peer.StratifiedKFold(2).split(X, y), strict=True):
        scores = GaussianNB().fit(X[train], y[train]).predict_proba(X[test])[:, 1]
        eleventh_negative = np.sort(scores[y[test] == 0])[-11]
        assert value == pytest.approx(np.mean(scores[y[test] == 1] > eleventh_negative))


@pytest.mark.parametrize("kind", KINDS)
def test_a_hold_out_with_training_validation_and_test_rows(kind):
    X, y = contained(kind, *load_iris(return_X_y=True))
    X_rest, X_test, y_rest, y_test = train_test_split(X, y, test_size=30, stratify=y, random_state=0)
    X_train, X_val, y_train, y_val = train_test_split(X_rest, y_rest, stratify=y_rest, random_state=0)
    ours = make_pipeline(DecisionTreeClassifier(random_state=0)).fit(X_train, y_train)
    theirs = DecisionTreeClassifier(random_state=0).fit(*arrays(X_train, y_train))
    assert [len(*arrays(side)) for side in (y_train, y_val, y_test)] == [90, 30, 30]
    for rows in ((X_val, y_val), (X_test, y_test)):
        assert ours.score(*rows) == pytest.approx(theirs.score(*arrays(*rows)))


@pytest.mark.parametrize("kind", ["numpy", "dask-array"])
def test_smote_on_pure_noise_learns_nothing(kind):
    pipeline = make_pipeline(dimbal.SMOTE(random_state=0), RandomForestClassifier(10, random_state=0))
    noise = contained(kind, *blobs((1_500, 150), width=10, apart=0))
    assert cross_val_score(pipeline, *noise, cv=3, scoring="roc_auc").mean() == pytest.approx(0.5, abs=0.08)


def test_a_pipeline_scores_as_imbalanced_learns_does():
    X, y = blobs((600, 50))
    steps = dimbal.StandardScaler(), dimbal.NearMiss(), LogisticRegression()
    found = cross_val_score(make_pipeline(*steps), X, y, cv=peer.StratifiedKFold(3))
    np.testing.assert_allclose(
        found, peer.cross_val_score(imblearn.pipeline.make_pipeline(*steps), X, y, cv=3)
    )


def test_weights_are_split_with_their_rows():
    X, y = blobs()
    assert_same_scores(TREE, "dask-array", X, y, 3, params={"sample_weight": 1 + 9.0 * y})


def test_a_regressor_with_partial_fit_is_streamed():
    X, _ = blobs((20_000, 1))
    rows = contained("dask-array", X, X @ [1, 2, 3, 4])
    found = cross_validate(SGDRegressor(random_state=0), *rows, cv=2, return_estimator=True)
    assert found["test_score"].min() > 0.99
    assert found["estimator"][0].n_iter_ == 1  # of its last `partial_fit`


def test_a_dask_ml_wrapper_without_probabilities_is_ranked_by_its_margins():
    wrapped = Incremental(SGDClassifier(loss="hinge", random_state=0), random_state=0)
    rows = contained("dask-array", *blobs((600, 200), apart=2))
    assert cross_val_score(wrapped, *rows, cv=2, scoring="roc_auc").min() > 0.9


def test_a_fold_too_large_for_a_worker_is_refused_with_the_sizes():
    wide = da.zeros((4_000, 10**7), chunks=(1_000, -1))
    with pytest.raises(dimbal.UnavailableError, match=r"4,000 rows need about 745\.\d+ GiB"):
        make_pipeline(TREE).fit(wide, np.arange(4_000) % 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "roc_au"}, "Did you mean 'roc_auc'"),
        ({"cv": peer.KFold()}, "one of dimbal's splitters"),
        ({"cv": dimbal.GroupKFold()}, "needs `groups`"),
        ({"cv": 1}, "n_splits=1"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(JobError, match=message):
        cross_val_score(TREE, *contained("dask-array", *blobs()), **options)
