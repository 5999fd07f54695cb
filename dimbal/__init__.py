"""Imbalanced learning at cluster scale, on Dask."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `import dimbal` and `dimbal --help` are instant.
_HOMES = {
    "errors": "DataError DimbalError GateError JobError UnavailableError",
    "job.commands.submit": "run",
    "job.store.result": "Run load",
    "library.classifiers": "BoostedClassifier EmbeddingClassifier LSTMClassifier LogisticRegression "
    "MLPClassifier SGDClassifier SklearnClassifier TreeClassifier",
    "library.history": "add_history",
    "library.pipeline": "Pipeline make_pipeline",
    "library.preprocessing": "MinMaxScaler OneHotEncoder RobustScaler SimpleImputer StandardScaler",
    "library.splitting": "GroupKFold KFold StratifiedGroupKFold StratifiedKFold TimeSplit train_test_split",
    "library.validation": "cross_val_score cross_validate",
    "library.samplers": "ADASYN BorderlineSMOTE EditedNearestNeighbours NearMiss RandomOverSampler "
    "RandomUnderSampler SMOTE SMOTEENN SMOTEN SMOTENC SMOTETomek TomekLinks",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}

__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'dimbal' has no attribute {name!r}")
    return getattr(import_module(f"dimbal.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
