import numpy as np
import pandas as pd
import pytest
from dask_ml.wrappers import Incremental
from sklearn import decomposition, linear_model
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

import dimbal
from dimbal import SMOTE, make_pipeline
from tests.container_kinds import KINDS, arrays, blobs, contained, in_partitions

X, y = blobs((3_000, 150))
CLASSIFIERS = [
    dimbal.LogisticRegression(),
    dimbal.SGDClassifier(),
    dimbal.MLPClassifier(epochs=3),
    dimbal.EmbeddingClassifier(epochs=3),
    dimbal.LSTMClassifier(hidden_size=8, epochs=2, learning_rate=0.02),
    dimbal.TreeClassifier(),
    dimbal.BoostedClassifier(n_estimators=20),
    dimbal.SklearnClassifier(estimator="sklearn.naive_bayes.GaussianNB"),
]


@pytest.mark.parametrize("kind", KINDS)
def test_samplers_act_in_fit_only_and_any_transformer_fits_in(kind):
    steps = dimbal.StandardScaler(), decomposition.PCA(2), dimbal.NearMiss(), dimbal.LogisticRegression()
    given = contained(kind, X, y)
    pipeline = make_pipeline(*steps).fit(*given)
    rows = steps[2].fit_resample(
        decomposition.PCA(2).fit_transform(dimbal.StandardScaler().fit_transform(X)), y
    )
    expected = linear_model.LogisticRegression(tol=1e-9).fit(*rows)
    np.testing.assert_allclose(pipeline[-1].coef_, expected.coef_, rtol=1e-3, atol=1e-5)
    probabilities, labels = arrays(pipeline.predict_proba(given[0]), pipeline.predict(given[0]))
    np.testing.assert_array_equal(probabilities.argmax(axis=1), labels)
    assert pipeline.score(*given) == pytest.approx((labels == y).mean())


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda one: one.kind)
def test_every_model_is_a_classifier_of_text_gaps_and_named_labels(classifier):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(shop=np.where(X[:, 0] > 0.5, "web", "till"))
    frame.loc[::9, "b"], labels = np.nan, pd.Series(np.where(y, "Yes", "No"))
    pipeline = make_pipeline(SMOTE(random_state=0), clone(classifier).set_params(random_state=0))
    assert is_classifier(pipeline)
    with pytest.raises(NotFittedError):
        classifier.predict(frame)
    pipeline.fit(in_partitions(frame, [500]), in_partitions(labels, [900]))
    assert roc_auc_score(y, pipeline.predict_proba(frame[["shop", *"dcba"]])[:, 1]) > 0.8
    assert set(pipeline.predict(frame.assign(shop="unseen"))) == {"Yes", "No"}


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced", "C": 0.01}])
def test_logistic_regression_gives_scikit_learns_probabilities(options):
    rows = blobs((300, 60, 90))
    expected = linear_model.LogisticRegression(tol=1e-9, **options).fit(*rows).predict_proba(rows[0])
    found = dimbal.LogisticRegression(**options).fit(*rows).predict_proba(rows[0])
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_early_stopping_watches_real_rows_that_the_sampler_never_saw():
    seen = {}

    class Watched(dimbal.SGDClassifier):
        def fit(self, X, y, **options):
            seen.update(options, X=X)
            return super().fit(X, y, **options)

    make_pipeline(dimbal.RandomOverSampler(random_state=0), Watched()).fit(X, y)
    assert np.bincount(seen["y_val"]).tolist() == [300, 15]
    assert set(seen["X_val"][:, 0]).isdisjoint(seen["X"][:, 0])


@pytest.mark.parametrize("kind", ["dask-array", "dask-frame"])
def test_sampler_output_trains_dask_mls_incremental(client, kind):
    order = np.argsort(y)
    given = contained(kind, X[order], y[order])
    learner = Incremental(linear_model.SGDClassifier(alpha=0.01, random_state=0))
    alone = clone(learner).fit(*SMOTE(random_state=0).fit_resample(*given), classes=[0, 1])
    pipeline = make_pipeline(dimbal.StandardScaler(), SMOTE(random_state=0), learner).fit(*given)
    for fitted in (alone, pipeline):
        [predicted] = arrays(fitted.predict(given[0]))
        assert roc_auc_score(y[order], predicted) > 0.75


def test_parameters_reach_the_steps_and_weights_follow_the_rows():
    pipeline = make_pipeline(dimbal.RandomUnderSampler(random_state=0), linear_model.LogisticRegression())
    changed = clone(pipeline).set_params(logisticregression__C=2.0, randomundersampler="passthrough")
    assert (changed.get_params()["logisticregression__C"], pipeline[-1].C) == (2.0, 1.0)
    assert changed.fit(X, y).predict(X).mean() < 0.05
    assert pipeline.fit(X, y, sample_weight=1 + 1e3 * y).predict(X).mean() > 0.9


def test_a_dict_of_class_weights_and_the_passes_of_a_fit():
    expected = linear_model.LogisticRegression(tol=1e-9, class_weight={1: 7}).fit(X, y)
    found = dimbal.LogisticRegression(class_weight={1: 7}).fit(X, y)
    np.testing.assert_allclose(found.coef_, expected.coef_, rtol=1e-3)
    assert found.n_iter_ > dimbal.LogisticRegression(max_iter=2).fit(X, y).n_iter_ == 2
    with pytest.raises(dimbal.JobError, match="class_weight names 'fraud'"):
        dimbal.LogisticRegression(class_weight={"fraud": 7}).fit(X, y)


@pytest.mark.parametrize(
    "classifier",
    [
        dimbal.TreeClassifier(),
        dimbal.BoostedClassifier(n_estimators=3),
        dimbal.SklearnClassifier(estimator="sklearn.tree.DecisionTreeClassifier"),
    ],
    ids=lambda one: one.kind,
)
def test_importances_are_by_column_of_X(classifier):
    frame = pd.DataFrame({"shop": np.where(y, "web", "till"), "id": range(len(y)), "noise": X[::-1, 0]})
    np.testing.assert_allclose(
        classifier.set_params(passthrough="id").fit(frame, y).feature_importances_, [1, 0, 0]
    )


@pytest.mark.parametrize(
    ("estimator", "parameters"),
    [
        ("sklearn.linear_model.SGDClassifier", {"class_weight": "balanced"}),
        ("sklearn.neural_network.MLPClassifier", {"early_stopping": True, "learning_rate_init": 0.05}),
    ],
)
def test_settings_that_partial_fit_refuses_train_on_one_worker(estimator, parameters):
    model = dimbal.SklearnClassifier(estimator=estimator, parameters=parameters, random_state=0).fit(X, y)
    assert roc_auc_score(y, model.decision_function(X)) > 0.8


def test_a_job_refuses_a_frame_as_its_path():
    with pytest.raises(dimbal.JobError, match=r"data\.path must be a path, but is a DataFrame"):
        dimbal.run({"data": {"path": pd.DataFrame(X), "target": "y"}})
