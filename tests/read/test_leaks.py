import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from dimbal.read.leaks import leaking_features
from tests.read.reading import dataset_of
from tests.tables import finish


@pytest.fixture
def leaks(tmp_path):
    def leaks(columns, **roles):
        dataset = dataset_of(tmp_path, columns, **roles)
        return finish(leaking_features(dataset.table(), dataset.layout))

    return leaks


@pytest.mark.parametrize(("size", "frauds"), [(40, 6), (20_000, 20), (20_000, 600)])
def test_the_label_in_any_disguise_is_found(leaks, size, frauds):
    rng = np.random.default_rng(0)
    y = rng.permutation(size) < frauds
    disguises = {
        "opposite": ~y,
        "scenario": y * rng.integers(1, 4, size),
        "chargeback": y * rng.uniform(500, 600, size),
        "reported_after": np.where(y, rng.random(size), np.nan),
        "status": np.where(y, "blocked", rng.choice(["active", "closed"], size)),
    }
    honest = {"noise": rng.normal(size=size), "strong": rng.normal(2.0 * y), "constant": np.ones(size)}
    assert leaks({"y": y, **honest, **disguises}) == list(disguises)


def test_a_measurement_leaks_only_when_enough_rows_show_it(leaks):
    rng = np.random.default_rng(0)
    for frauds, expected in ((10, []), (100, ["score"])):
        y = np.arange(3000) < frauds
        assert leaks({"y": y, "score": rng.normal(20.0 * y)}) == expected


def test_one_rare_class_hides_no_leak_and_one_class_found_is_none(leaks):
    y = np.array([0] * 300 + [1] * 100 + [2] * 100 + [3])
    assert leaks({"y": y, "copy": y * 10, "is_one": y == 1}) == ["copy"]


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_strong_features_are_no_leaks(leaks, load):
    X, y = load(return_X_y=True, as_frame=True)
    assert leaks(X.assign(y=y)) == []
    assert leaks(X.assign(y=y == 0)) == []


def test_nor_are_those_of_the_credit_card_sample_with_few_frauds_or_all(leaks, datasets):
    rows = pd.read_csv(datasets / "creditcard_sample.csv")
    for first, last in [(0, 492), *((start, start + 12) for start in range(0, 480, 60))]:
        assert leaks(pd.concat([rows[first:last], rows[492:]]), target="Class") == []
