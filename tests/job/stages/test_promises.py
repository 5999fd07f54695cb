"""The promises of docs/design.md, through whole jobs. tests/cli covers restarts."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from imblearn.under_sampling import NearMiss
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import StandardScaler

import dimbal
from tests.container_kinds import blobs

FEATURES = list("abcd")


def transactions(counts=(19_500, 500), apart=1.0):
    X, y = blobs(counts, apart=apart)
    return pd.DataFrame(X * [1, 10, 100, 1] + [0, 0, 0, 1e6], columns=FEATURES).assign(label=y)


def run(frame, folder, n_files=1, **settings):
    (folder / "lake").mkdir(parents=True)
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), n_files)):
        frame.iloc[rows].to_parquet(folder / "lake" / f"part-{number}.parquet", index=False)
    job = {"data": {"path": str(folder / "lake"), "target": "label"}, "cv": {"folds": 2}}
    return dimbal.run(job, output=folder / "run", settings={"output.balanced": True} | settings, quiet=True)


def stored(run, name):
    return pd.read_parquet(f"{run.path}/{name}")


def candidate(run, name):
    return next(one for one in run.metrics["candidates"] if one["name"] == name)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return run(transactions(), tmp_path_factory.mktemp("plain"))


def test_nearmiss_keeps_the_peers_rows_of_the_whole_scaled_training_set(plain):
    train = transactions().drop(stored(plain, "predictions")["_row"])
    peer = NearMiss()
    peer.fit_resample(StandardScaler().fit_transform(train[FEATURES]), train["label"])
    assert sorted(stored(plain, "balanced/nearmiss")["_row"]) == sorted(train.index[peer.sample_indices_])


def test_balanced_rows_are_real_bit_for_bit_or_lie_between_their_parents(plain):
    frame, balanced = transactions(), stored(plain, "balanced/smote")
    real, new = balanced[~balanced["_synthetic"]], balanced[balanced["_synthetic"]]
    np.testing.assert_array_equal(real[frame.columns], frame.loc[real["_row"]])
    ends = np.stack([frame.loc[new[parent], FEATURES] for parent in ("_row", "_neighbor")])
    assert ((ends.min(axis=0) <= new[FEATURES]) & (new[FEATURES] <= ends.max(axis=0))).all(axis=None)
    assert balanced["label"].value_counts().tolist() == [13_650, 13_650]
    assert {*balanced["_row"], *new["_neighbor"]}.isdisjoint(stored(plain, "predictions")["_row"])


def test_forty_files_on_two_workers_give_the_same_rows_and_scores(plain, client, tmp_path):
    spread = run(transactions(), tmp_path, n_files=40)
    for name in ("balanced/smote", "balanced/nearmiss", "predictions"):
        pd.testing.assert_frame_equal(
            stored(spread, name), stored(plain, name), check_exact="balanced" in name
        )


def test_data_and_scores_that_stay_out_of_memory_give_the_same_run(plain, client, tmp_path, monkeypatch):
    monkeypatch.setattr("dimbal.engine.memory.room", lambda have, share: 0)
    streamed = run(transactions(), tmp_path, **{"output.balanced": False})
    pd.testing.assert_frame_equal(stored(streamed, "predictions"), stored(plain, "predictions"))
    for ours, theirs in zip(streamed.metrics["candidates"], plain.metrics["candidates"], strict=True):
        assert ours["cv"]["log_loss"]["folds"] == pytest.approx(theirs["cv"]["log_loss"]["folds"])
    assert not list((tmp_path / "run").rglob("*-scores"))


def test_the_test_rows_choose_nothing(plain, tmp_path):
    frame = transactions()
    frame.loc[stored(plain, "predictions")["_row"], FEATURES] *= -3
    changed = run(frame, tmp_path, **{"output.balanced": False})
    for ours, theirs in zip(changed.metrics["candidates"], plain.metrics["candidates"], strict=True):
        assert (ours["cv"], ours["threshold"]) == (theirs["cv"], theirs["threshold"])
        assert ours["test"] != theirs["test"]
    np.testing.assert_array_equal(changed.model.predict_proba(frame), plain.model.predict_proba(frame))


def test_smote_on_pure_noise_learns_nothing(tmp_path):
    flexible = {
        "samplers": ["smote"],
        "models": [{"kind": "tree", "max_depth": 30}],
        "output.balanced": False,
    }
    [found] = run(transactions((4_000, 400), apart=0), tmp_path, **flexible).metrics["candidates"]
    assert found["cv"]["roc_auc"]["mean"] == pytest.approx(0.5, abs=0.04)


def test_scores_are_honest_whatever_the_sampler(plain):
    for one in plain.metrics["candidates"]:
        assert one["test"]["mean_score"] == pytest.approx(0.025, rel=0.15)
    assert candidate(plain, "smote+logistic")["test_uncalibrated"]["mean_score"] > 0.1


def test_a_file_sorted_by_label_trains_as_well_as_a_shuffled_one(plain, tmp_path):
    settings = {"samplers": ["none"], "models": ["sgd"], "output.balanced": False}
    [found] = run(transactions().sort_values("label"), tmp_path, **settings).metrics["candidates"]
    assert found["cv"]["roc_auc"]["mean"] > candidate(plain, "none+logistic")["cv"]["roc_auc"]["mean"] - 0.015


def test_the_driver_holds_nothing_that_grows_with_the_rows(client, tmp_path):
    def peak(n_rows, folder):
        transactions((n_rows, 500)).to_parquet(tmp_path / "rows.parquet")
        job = {"data": {"path": str(tmp_path / "rows.parquet"), "target": "label"}, "cv": {"folds": 0}}
        tracemalloc.start()
        dimbal.run(job, output=tmp_path / folder, settings={"samplers": ["smote"]}, quiet=True)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # The first run may also pay for imports, which only lowers the difference.
    small = peak(200_000, "small")
    # The scheduler runs in this process, and can add to one run's peak. A value per row would add to all.
    assert any(peak(2_200_000, f"large-{attempt}") - small < 2_000_000 for attempt in range(3))


def test_logistic_regression_matches_scikit_learn_on_the_handbook(datasets, tmp_path):
    data = {"path": str(datasets / "handbook"), "target": "TX_FRAUD", "drop": ["TX_FRAUD_SCENARIO"]}
    found = dimbal.run({"data": data, "samplers": ["none"], "cv": {"folds": 0}}, output=tmp_path, quiet=True)
    frame, test = pd.read_parquet(datasets / "handbook"), stored(found, "predictions")["_row"]
    X, y = frame[found.metrics["data"]["numeric"]], frame["TX_FRAUD"]
    scaler = StandardScaler().fit(X.drop(test))
    model = LogisticRegression(solver="newton-cholesky", tol=1e-8).fit(
        scaler.transform(X.drop(test)), y.drop(test)
    )
    expected = average_precision_score(y[test], model.decision_function(scaler.transform(X.loc[test])))
    assert found.metrics["candidates"][0]["test"]["average_precision"] == pytest.approx(expected, abs=0.002)
