"""Out-of-fold predictions, calibration, grid search and metadata routing."""

import dask.array as da
import dask_ml.model_selection
import numpy as np
import pytest
from sklearn import config_context, linear_model, preprocessing
from sklearn import model_selection as peer
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer, make_scorer, roc_auc_score
from sklearn.pipeline import Pipeline

import dimbal
from dimbal import SMOTE, CalibratedClassifierCV, DataError, JobError, cross_val_predict, make_pipeline
from tests.container_kinds import KINDS, arrays, blobs, contained

X, y = blobs((1_500, 90))
BALANCED = make_pipeline(SMOTE(random_state=0), dimbal.LogisticRegression())
GRID = {"logisticregression__C": [1e-4, 1.0], "smote__sampling_strategy": [0.1, 1.0]}


@pytest.mark.parametrize("kind", KINDS)
def test_out_of_fold_predictions_are_scikit_learns(kind):
    cv = dimbal.StratifiedKFold(3, shuffle=True, random_state=0)
    found = cross_val_predict(BALANCED, *contained(kind, X, y), cv=cv, method="predict_proba")
    assert isinstance(found, da.Array) == kind.startswith("dask")
    expected = peer.cross_val_predict(BALANCED, X, y, cv=cv, method="predict_proba")
    np.testing.assert_allclose(*arrays(found), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Number of classes")
def test_predictions_of_many_blocks_keep_their_order_and_a_missing_class_gets_zeros():
    rows, labels = blobs((100, 255_000, 5_000), width=1)
    rows, labels = rows[np.argsort(labels > 0, kind="stable")], labels[np.argsort(labels > 0, kind="stable")]
    model, options = LinearDiscriminantAnalysis(), {"cv": dimbal.KFold(2), "method": "predict_proba"}
    found = cross_val_predict(model, *contained("dask-array", rows, labels), **options)
    assert found.numblocks[0] > 1
    np.testing.assert_allclose(found.compute(), peer.cross_val_predict(model, rows, labels, **options))


def test_folds_that_leave_rows_out_are_refused():
    with pytest.raises(JobError, match="exactly one test fold"):
        cross_val_predict(BALANCED, X, y, cv=dimbal.TimeSplit(2))


@pytest.mark.parametrize("kind", ["numpy", "dask-frame"])
def test_a_fold_with_too_few_rare_rows_is_named(kind):
    order = np.argsort(y)[:1_508]
    with pytest.raises(DataError, match=r"In fold 3 of 3: .* 1 class"):
        dimbal.cross_validate(BALANCED, *contained(kind, X[order], y[order]), cv=dimbal.KFold(3))


@pytest.mark.parametrize("kind", ["numpy", "dask-array", "dask-frame"])
@pytest.mark.parametrize("counts", [(6_000, 300), (4_000, 500, 200)])
def test_calibration_undoes_the_resampling(counts, kind):
    train, (new, labels) = blobs(counts), blobs(counts, seed=1)
    calibrated = CalibratedClassifierCV(BALANCED, cv=3).fit(*contained(kind, *train))
    [found] = arrays(calibrated.predict_proba(contained(kind, new, labels)[0]))
    raw = calibrated.estimator_.predict_proba(new)
    np.testing.assert_allclose(found.mean(axis=0), np.array(counts) / sum(counts), rtol=0.1)
    assert raw[:, -1].mean() > 1.3 * found[:, -1].mean()
    if len(counts) == 2:
        assert roc_auc_score(labels, found[:, 1]) == pytest.approx(roc_auc_score(labels, raw[:, 1]))


def test_a_frozen_classifier_is_calibrated_with_weights():
    frozen = FrozenEstimator(linear_model.LogisticRegression(class_weight="balanced").fit(*blobs(seed=1)))
    weights = 1 + 4.0 * (y == 0)
    found = CalibratedClassifierCV(frozen).fit(X, y, weights).predict_proba(X)[:, 1]
    assert np.average(found, weights=weights) == pytest.approx(np.average(y, weights=weights), rel=0.01)


@pytest.mark.parametrize("scoring", ["neg_log_loss", ["recall", "neg_log_loss"]])
def test_a_search_of_dask_input_is_scikit_learns(scoring):
    options = {"scoring": scoring, "cv": 2, "refit": isinstance(scoring, str) or "neg_log_loss"}
    given = contained("dask-frame", X, y)
    found = dimbal.GridSearchCV(BALANCED, GRID, **options).fit(*given)
    expected = peer.GridSearchCV(BALANCED, GRID, **options).fit(X, y)
    assert (found.best_params_, found.cv_results_.keys()) == (
        expected.best_params_,
        expected.cv_results_.keys(),
    )
    assert (found.best_score_, found.score(*given)) == pytest.approx(
        (expected.best_score_, expected.score(X, y))
    )
    np.testing.assert_allclose(found.predict_proba(given[0]).compute(), expected.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("kind", ["numpy", "dask-frame"])
@pytest.mark.parametrize("scoring", ["recall_at_fpr", ["neg_log_loss", "roc_auc", "f1", "recall_at_fpr"]])
def test_a_search_weights_its_scores_and_knows_dimbals_scorer(scoring, kind):
    own = {"recall_at_fpr": make_scorer(dimbal.recall_at_fpr, response_method="decision_function")}
    known = own[scoring] if isinstance(scoring, str) else {name: own.get(name, name) for name in scoring}
    search = {"estimator": dimbal.LogisticRegression(), "param_grid": {"C": [1.0]}, "cv": 2, "refit": False}
    weights = np.exp(2 * X[:, 0])
    found = dimbal.GridSearchCV(**search, scoring=scoring).fit(*contained(kind, X, y), sample_weight=weights)
    expected = peer.GridSearchCV(**search, scoring=known).fit(X, y, sample_weight=weights).cv_results_
    for key in [key for key in expected if key.startswith("mean_test")]:
        np.testing.assert_allclose(found.cv_results_[key], expected[key], rtol=1e-4)


@config_context(enable_metadata_routing=True)
def test_cross_validation_routes_weights_to_the_scorers_that_request_them():
    model = dimbal.LogisticRegression().set_fit_request(sample_weight=True)
    scoring = {
        str(on): get_scorer("neg_log_loss").set_score_request(sample_weight=on) for on in (True, False)
    }
    params = {"sample_weight": 1 + 9.0 * y, "groups": np.arange(len(y)) // 10}
    options = {"cv": dimbal.GroupKFold(2), "scoring": scoring, "params": params}
    found, expected = (one.cross_validate(model, X, y, **options) for one in (dimbal, peer))
    for key in "test_True", "test_False":
        np.testing.assert_allclose(found[key], expected[key])


@pytest.mark.parametrize(
    "last", [CalibratedClassifierCV(), dimbal.GridSearchCV(dimbal.LogisticRegression(), {})]
)
def test_resampled_rows_are_never_test_rows(last):
    for steps in last, make_pipeline(dimbal.StandardScaler(), last):
        with pytest.raises(JobError, match="Put the sampler inside it"):
            make_pipeline(SMOTE(), steps).fit(X, y)


@pytest.mark.parametrize("kind", ["numpy", "dask-array"])
def test_early_stopping_in_a_nested_pipeline_watches_real_rows(kind):
    steps = SMOTE(random_state=0), dimbal.StandardScaler(), dimbal.SGDClassifier(max_iter=1, random_state=0)
    flat, nested = clone(make_pipeline(*steps)), make_pipeline(steps[0], make_pipeline(*steps[1:]))
    for pipeline in flat, nested:
        pipeline.fit(*contained(kind, X, y), 1.0 + y)
    assert nested[-1][-1].history_ == [pytest.approx(epoch) for epoch in flat[-1].history_]


def test_a_frozen_step_learns_nothing_from_dask_input():
    scaler = preprocessing.StandardScaler().fit(X + 5)
    expected = scaler.transform(X)
    found = make_pipeline(FrozenEstimator(scaler)).fit_transform(da.from_array(X))
    np.testing.assert_allclose(found.compute(), expected)


def test_dask_mls_search_resamples_though_it_takes_other_pipelines_apart():
    assert isinstance(BALANCED, Pipeline)
    found = dask_ml.model_selection.GridSearchCV(BALANCED, GRID, scoring="recall", cv=2, iid=False).fit(X, y)
    expected = peer.GridSearchCV(BALANCED, GRID, scoring="recall", cv=2).fit(X, y)
    np.testing.assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])


@config_context(enable_metadata_routing=True)
def test_routed_weights_follow_their_rows_and_groups_reach_the_splitter():
    weights, groups = 1 + 99.0 * y, np.arange(len(y)) // 10
    sampler = dimbal.RandomUnderSampler(random_state=0)
    scaler = preprocessing.StandardScaler().set_fit_request(sample_weight=True)
    last = (
        dimbal.LogisticRegression().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
    )
    grid = {"logisticregression__C": [1.0]}
    pipeline, scoring = make_pipeline(sampler, scaler, last), get_scorer("accuracy")
    scoring.set_score_request(sample_weight=True)
    search = peer.GridSearchCV(pipeline, grid, scoring=scoring, cv=dimbal.GroupKFold(2))
    best = search.fit(X, y, sample_weight=weights, groups=groups).best_estimator_
    rows, _, kept_weights = sampler.fit_resample(X, y, weights)
    np.testing.assert_allclose(best[1].mean_, np.average(rows, axis=0, weights=kept_weights))
    assert best.predict(X).mean() > 0.5
    assert best.score(X, y, sample_weight=weights) == np.average(best.predict(X) == y, weights=weights)
