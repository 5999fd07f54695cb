from dataclasses import replace

import numpy as np
import pytest
import xgboost

from dimbal.engine import Capacity, memory, run
from dimbal.engine.backends import Cluster
from dimbal.errors import UnavailableError
from dimbal.models import boosted
from tests.models.fitting import block_of, clusters, fit, quick, training_on

ROWS = 1200


class Cramped(Cluster):
    """Real workers that claim to have room for only some of the rows each."""

    def __init__(self, client, design, rows_each=0.8 * ROWS, **options):
        super().__init__(client, **options)
        self.memory = int(boosted.training_bytes(rows_each, design, 2) / memory.ONE_FIT)

    def capacity(self):
        return replace(super().capacity(), worker_memory=self.memory)


def positives_in_one_block():
    data = clusters(ROWS)
    order = np.argsort(-data[1], kind="stable")
    return training_on(*(array[order] for array in data), block_rows=ROWS // 2)


def test_matches_plain_xgboost():
    numbers, labels, _ = clusters(200)
    settings = {"n_estimators": 20, "learning_rate": 0.3, "max_depth": 3, "subsample": 1.0, "max_bin": 2048}
    plain = xgboost.XGBClassifier(**settings, n_jobs=1).fit(numbers, labels)
    ours = fit(quick("boosted", **settings), numbers, labels).log_odds(block_of(numbers, labels))
    np.testing.assert_allclose(ours[:, 0], plain.predict(numbers, output_margin=True), atol=1e-5)


def test_trains_across_workers_when_one_has_no_positives(client):
    training, model = positives_in_one_block(), quick("boosted", subsample=1.0)
    assert training.rows.counts[1, 1] == 0
    cramped = Cramped(client, training.design)
    across, alone = run(model.train(training), cramped), run(model.train(training), Cluster(client))
    seen = block_of(*clusters(ROWS))
    np.testing.assert_allclose(across.log_odds(seen), alone.log_odds(seen), atol=1e-3)
    halved = model.memory_needed(ROWS, training.design, 2, cramped.capacity())
    assert halved == model.memory_needed(ROWS, training.design, 2, Capacity(2, 2, 10**9)) // 2


def test_refuses_rows_that_all_workers_together_cannot_hold(client):
    training = positives_in_one_block()
    with pytest.raises(UnavailableError, match=r"1,200 rows needs about .*kiB. The workers have"):
        run(quick("boosted").train(training), Cramped(client, training.design, ROWS // 4))
