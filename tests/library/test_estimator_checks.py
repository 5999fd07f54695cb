"""scikit-learn's checks, on every public estimator. docs/migration.md explains those that fail on purpose."""

import inspect
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import check_estimator

import dimbal
from dimbal.library.splitting import CrossValidator

WEIGHTS_AS_COPIES = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}
FLOAT32 = {"check_methods_subset_invariance", "check_methods_sample_order_invariance"}
LEAF_WEIGHT = {"check_class_weight_classifiers"}
MAY_FAIL = {
    "SGDClassifier": WEIGHTS_AS_COPIES,
    "BoostedClassifier": WEIGHTS_AS_COPIES,
    "BalancedBaggingClassifier": WEIGHTS_AS_COPIES | LEAF_WEIGHT,
    "BalancedRandomForestClassifier": WEIGHTS_AS_COPIES,
    "EasyEnsembleClassifier": WEIGHTS_AS_COPIES | LEAF_WEIGHT,
    "RUSBoostClassifier": WEIGHTS_AS_COPIES | LEAF_WEIGHT,
    "SelfPacedEnsembleClassifier": WEIGHTS_AS_COPIES | LEAF_WEIGHT,
    "MLPClassifier": WEIGHTS_AS_COPIES | FLOAT32,
    "EmbeddingClassifier": WEIGHTS_AS_COPIES | FLOAT32,
    "LSTMClassifier": WEIGHTS_AS_COPIES | FLOAT32,
    "TreeClassifier": LEAF_WEIGHT,
    "SklearnClassifier": {"check_parameters_default_constructible"},
    "CalibratedClassifierCV": WEIGHTS_AS_COPIES | {"check_fit2d_1sample"},
    "GridSearchCV": {"check_dtype_object"},
    "Pipeline": WEIGHTS_AS_COPIES | {"check_estimators_overwrite_params"},
}
# The checks' data has as few as three rows of a class, and they fit some hundreds of times.
SMALL = {"k_neighbors": 1, "n_neighbors": 1, "m_neighbors": 2, "random_state": 0}
NETWORK = {"epochs": 3, "learning_rate": 0.05}
SETTINGS = {
    "SGDClassifier": {"max_iter": 2},
    "BoostedClassifier": {"n_estimators": 5, "learning_rate": 0.5},
    "BalancedBaggingClassifier": {"n_estimators": 2},
    "BalancedRandomForestClassifier": {"n_estimators": 2},
    "EasyEnsembleClassifier": {"n_estimators": 1},
    "RUSBoostClassifier": {"n_estimators": 2, "max_depth": 3},
    "SelfPacedEnsembleClassifier": {"n_estimators": 2},
    "MLPClassifier": NETWORK | {"hidden_layer_sizes": (16,)},
    "EmbeddingClassifier": NETWORK | {"hidden_layer_sizes": (16,)},
    "LSTMClassifier": NETWORK | {"hidden_size": 8},
    "SklearnClassifier": {"estimator": "sklearn.linear_model.RidgeClassifier"},
    "CalibratedClassifierCV": {"cv": 2},
    "GridSearchCV": {
        "estimator": dimbal.TreeClassifier(random_state=0),
        "param_grid": {"max_depth": [3]},
        "cv": 2,
        "error_score": "raise",
    },
    "Pipeline": {
        "steps": [
            ("scale", dimbal.StandardScaler()),
            ("balance", dimbal.RandomUnderSampler(random_state=0)),
            ("model", dimbal.LogisticRegression()),
        ]
    },
}


def is_estimator(kind):
    return inspect.isclass(kind) and issubclass(kind, BaseEstimator) and not issubclass(kind, CrossValidator)


def set_params_with_few_epochs(estimator, **parameters):
    """One check asks for 1,000 epochs, on too few rows for early stopping to end them."""
    few = {"max_iter": 5} if parameters == {"max_iter": 1000} else {}
    return BaseEstimator.set_params(estimator, **parameters | few)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in dimbal.__all__ if is_estimator(getattr(dimbal, name))])
def test_only_the_documented_checks_fail(name, monkeypatch):
    monkeypatch.setattr(dimbal.SGDClassifier, "set_params", set_params_with_few_epochs)
    estimator = getattr(dimbal, name)(**SETTINGS.get(name, {}))
    estimator.set_params(
        **{key: SMALL[key] for key in SMALL.keys() & estimator.get_params(deep=False).keys()}
    )
    results = check_estimator(estimator, on_fail=None)
    failed = {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
    assert len(results) > 30
    assert {check: error for check, error in failed.items() if check not in MAY_FAIL.get(name, ())} == {}


def test_the_manual_names_every_check_that_may_fail():
    manual = (Path(__file__).parents[2] / "docs/migration.md").read_text()
    assert [check for check in set().union(*MAY_FAIL.values()) if f"`{check}`" not in manual] == []
