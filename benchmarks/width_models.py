"""Classifiers beside their peers on awkward shapes: `python -m benchmarks.width_models [words of a name]`."""

import pkgutil
import warnings

from sklearn.metrics import log_loss

from benchmarks.data import SHAPES, awkward
from benchmarks.timing import apart, heading, median_time, report, wanted

ROWS = 100_000
TREES = {"n_estimators": 20, "max_depth": 4, "learning_rate": 0.1, "subsample": 0.7, "max_bin": 256}
LAYERS = {"hidden_layer_sizes": (64, 32), "batch_size": 256}

# dimbal's class and its parameters, then the peer's.
MODELS = {
    "logistic": (("LogisticRegression", {}), ("sklearn.linear_model:LogisticRegression", {"max_iter": 1000})),
    "sgd": (
        ("SGDClassifier", {}),
        ("sklearn.linear_model:SGDClassifier", {"loss": "log_loss", "n_jobs": -1}),
    ),
    "mlp": (
        ("MLPClassifier", {"epochs": 3, **LAYERS}),
        ("sklearn.neural_network:MLPClassifier", {"max_iter": 3, **LAYERS}),
    ),
    "tree": (("TreeClassifier", {}), ("sklearn.tree:DecisionTreeClassifier", {"max_depth": 6})),
    "boosted": (("BoostedClassifier", TREES), ("xgboost:XGBClassifier", TREES)),
}
CASES = {f"{kind}, {shape}": (kind, shape) for kind in MODELS for shape in SHAPES}


def fit(path, parameters, shape):
    """Seconds, and the log loss on the training rows."""
    warnings.simplefilter("ignore")
    model, (X, y) = pkgutil.resolve_name(path)(**parameters), awkward(shape, ROWS)
    model.fit(X[::20], y[::20])
    seconds, _ = median_time(lambda: model.fit(X, y))
    return seconds, log_loss(y, model.predict_proba(X))


if __name__ == "__main__":
    heading()
    for work, (kind, shape) in wanted(CASES).items():
        (name, parameters), theirs = MODELS[kind]
        peer, expected = apart("peer", fit, *theirs, shape)
        ours, found = apart("dimbal", fit, f"dimbal:{name}", parameters, shape)
        report(work, peer, ours, 1, f"log loss {found:.4f} / {expected:.4f}")
