"""Made-up data, and one call to train on it."""

import numpy as np

from dimbal.engine import Capacity, run
from dimbal.engine.backends import Threads
from dimbal.models import MODELS
from dimbal.models.base import Training
from dimbal.table.design import Design
from tests.tables import collect, table_of

QUICK = {
    "mlp": {"hidden_layer_sizes": [16, 8], "epochs": 6, "learning_rate": 0.02},
    "embedding": {"hidden_layer_sizes": [16], "epochs": 6, "learning_rate": 0.02},
    "lstm": {"hidden_size": 12, "epochs": 6, "learning_rate": 0.03},
    "boosted": {"n_estimators": 30, "learning_rate": 0.3},
    "balanced_forest": {"n_estimators": 10, "max_depth": 5},
    "balanced_bagging": {"n_estimators": 6, "max_depth": 5},
    "easy_ensemble": {"n_estimators": 2},
    "rusboost": {"n_estimators": 6, "learning_rate": 0.3, "max_depth": 3},
    "self_paced": {"n_estimators": 6, "max_depth": 4},
    "sklearn": {"estimator": "sklearn.ensemble.RandomForestClassifier", "n_estimators": 10, "max_depth": 6},
}


def quick(kind, **changes):
    return MODELS[kind].from_job(QUICK.get(kind, {}) | changes)


def clusters(size=900, n_classes=2, seed=0, gap=2.5):
    """Numbers, labels and one categorical column of three levels. Class 0 is the largest."""
    random = np.random.default_rng(seed)
    labels = random.integers(n_classes, size=size) * (random.random(size) < 0.6)
    numbers = random.normal(size=(size, 4)) + gap * np.eye(4)[labels]
    codes = np.where(random.random(size) < 0.5, labels, random.integers(4, size=size))[:, None]
    return numbers.astype(np.float32), labels, codes


def training_on(numbers, labels, codes=None, block_rows=128, seed=0, stopping=None, epochs=None, **more):
    design = Design(numbers.shape[1], () if codes is None else (3,))
    rows = table_of(numbers, labels, block_rows, codes, **more)
    return Training(rows, design, seed, stopping, ([] if epochs is None else epochs).append)


def fit(model, *data, **options):
    return run(model.train(training_on(*data, **options)), Counting())


def block_of(numbers, labels, codes=None):
    return collect(table_of(numbers, labels, len(labels), codes))


class Counting(Threads):
    """Notes the names of what each round asks for, and claims to be one worker of a given size."""

    def __init__(self, threads=1, memory=2**34):
        super().__init__(parallel=False)
        self.room, self.requests = Capacity(1, threads, memory), []

    def execute(self, values, fetch):
        self.requests.append([getattr(value, "name", None) for value in values])
        return super().execute(values, fetch)

    def capacity(self):
        return self.room
