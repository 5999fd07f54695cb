"""Saved models of any kind, made without the cost of a job."""

from pathlib import Path

import numpy as np
import pandas as pd

from dimbal.engine import run
from dimbal.metrics.calibration import calibrate
from dimbal.metrics.context import MetricContext
from dimbal.metrics.rule import ThresholdRule
from dimbal.metrics.threshold import find_threshold
from dimbal.models import MODELS
from dimbal.prepare.options import PrepareOptions
from dimbal.serving.classifier import SavedClassifier
from dimbal.serving.profile import Profile
from dimbal.serving.saved_model import save_model
from dimbal.storage import Location
from dimbal.table.layout import Layout
from dimbal.table.levels import levels_of
from dimbal.training.scorer import scored
from dimbal.training.steps import prepare
from tests.models.fitting import Counting, clusters, quick
from tests.tables import table_of

FORMAT1 = Path(__file__).parent.parent / "fixtures/format1"
NUMERIC = ["amount", "visits", "epoch", "score"]


def raw_rows(n_classes=2, seed=0, size=600):
    """With gaps, whole numbers, a column that float32 cannot hold, and one that has an output's name."""
    numbers, labels, codes = clusters(size, n_classes, seed, gap=1.5)
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(numbers * [30, 3, 100, 1] + [50, 0, 1.7e9, 0], columns=NUMERIC).round({"visits": 0})
    rows.loc[::11, "amount"] = np.nan
    channel = np.array(["web", "till", "caf\N{LATIN SMALL LETTER E WITH ACUTE}", None])[codes[:, 0]]
    shop = (random.integers(8 + seed, size=size) + 4 * labels).astype(str)  # Later seeds bring unseen shops.
    return rows.assign(channel=channel, shop=shop), labels


def saved(folder, kind, classes=("no", "yes"), positive=1, dtype=np.float64, drop_first=False, **parameters):
    rows, labels = raw_rows(len(classes))
    levels = {name: levels_of(rows[name].replace({np.nan: None}).unique()) for name in ("channel", "shop")}
    layout, context = Layout(NUMERIC, levels, dtype), MetricContext(positive)
    table = table_of(layout.numbers(rows), labels, len(rows), layout.codes(rows))

    built = MODELS[kind].from_job(parameters) if kind == "sklearn" else quick(kind, **parameters)

    async def work():
        training = await prepare(table, layout, PrepareOptions(max_levels=4, drop_first=drop_first), seed=0)
        scorer = await training.train(built, 0, lambda epoch: None, positive)
        scores = await table.map(scored, scorer).persist("scores")
        calibration = await calibrate(scores, context)
        threshold = (await find_threshold(scores, context, ThresholdRule()))(calibration)
        return scorer, layout, calibration, threshold, await Profile.of(table, layout, scorer.preparation)

    save_model(Location(folder), *run(work(), Counting()), candidate=kind, target="y", classes=list(classes))
    return SavedClassifier.open(Location(folder))
