"""Every sampler in a job, and `dimbal resample`."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import dimbal
from dimbal.cli import main
from dimbal.sampling import SAMPLERS
from tests.container_kinds import blobs


@pytest.fixture
def lake(tmp_path):
    X, y = blobs((900, 60), width=2)
    frame = pd.DataFrame(
        {
            "transaction_id": 2**60 + np.arange(960),
            "at": pd.date_range("2027-01-01", periods=960, freq="h", tz="UTC"),
            "amount": [Decimal(round(x * 1e5)).scaleb(-2) for x in X[:, 0]],
            "items": pd.array((X[:, 1] * 3).round(), "Int16"),
            "shop": pd.Categorical(np.where(X[:, 1] > 1, "web", "till")),
            "label": np.where(y, "Yes", "No"),
        }
    )
    frame.loc[::17, "items"] = None
    frame.to_parquet(tmp_path / "lake.parquet")
    return tmp_path / "lake.parquet"


def run(lake, samplers, **settings):
    job = {"data": {"path": str(lake), "target": "label"}, "samplers": samplers, "cv": {"folds": 2}}
    return dimbal.run(job, output=lake.parent / "run", settings=settings, quiet=True)


def test_every_sampler_and_a_chain_run_in_one_job(lake):
    chain = {"kind": "smote", "sampling_strategy": 0.1, "then": [{"kind": "random_under"}]}
    settings = {"kmeans_smote": {"cluster_balance_threshold": 0.1}, "instance_hardness": {"cv": 2}}
    every = [{"kind": kind, **settings.get(kind, {})} for kind in SAMPLERS if kind != "smoten"]
    found = run(lake, [*every, chain], **{"output.balanced": True})
    rows = {one["sampler"]: one["resampled_rows"] for one in found.metrics["candidates"]}
    assert rows["none"] == rows["class_weight"] == {"No": 630, "Yes": 42}
    assert rows["smote"] == rows["adasyn"] == rows["random_over"] == {"No": 630, "Yes": 630}
    assert rows["kmeans_smote"] == rows["svm_smote"] == rows["smote"]
    assert rows["nearmiss"] == rows["random_under"] == rows["cluster_centroids"] == {"No": 42, "Yes": 42}
    assert rows["smote-random_under"] == {"No": 63, "Yes": 63}
    assert rows["repeated_enn"]["No"] < rows["enn"]["No"] < rows["tomek"]["No"] < 630
    assert all(
        rows[kind]["No"] < 630 for kind in ("all_knn", "ncr", "oss", "condensed_nn", "instance_hardness")
    )
    for name, counts in rows.items():
        assert pd.read_parquet(f"{found.path}/balanced/{name}")["label"].value_counts().to_dict() == counts


def test_rows_drawn_with_replacement_count_separately_for_the_next_sampler(lake):
    repeats = {"kind": "random_under", "replacement": True, "sampling_strategy": 0.1, "then": "nearmiss"}
    assert run(lake, [repeats]).metrics["candidates"][0]["resampled_rows"] == {"No": 42, "Yes": 42}


def test_a_ratio_that_is_already_met_adds_nothing_and_says_so(lake):
    found = run(lake, [{"kind": "smote", "sampling_strategy": 0.01}])
    assert found.metrics["candidates"][0]["resampled_rows"] == {"No": 630, "Yes": 42}
    assert any("left as it is" in note for note in found.metrics["notes"])


def test_too_few_minority_rows_name_the_fold_before_any_training(lake):
    with pytest.raises(
        dimbal.DataError, match=r"fold 1.*31 or more rows of class 'Yes'.*are 21.*Lower k_neigh"
    ):
        run(lake, [{"kind": "smote", "k_neighbors": 30}])
    assert "prepare" not in (lake.parent / "run" / "log.jsonl").read_text().replace('"prepare",', "")


def resample(lake, *options):
    arguments = ["resample", str(lake), str(lake.parent / "out"), "--target", "label", *options]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    return pd.read_parquet(lake.parent / "out")


def test_resample_writes_the_inputs_own_columns_types_and_units(lake):
    found, given = resample(lake), pd.read_parquet(lake)
    written, schema = pq.read_table(lake.parent / "out").schema, pq.read_schema(lake)
    assert written.names == [*schema.names, "_row", "_synthetic", "_neighbor"]
    assert [written.field(name).type for name in ("transaction_id", "at", "amount", "items")] == schema.types[
        :4
    ]
    real, new = found[~found["_synthetic"]].sort_values("_row"), found[found["_synthetic"]]
    assert (len(real), len(new), set(new["label"])) == (960, 840, {"Yes"})
    assert list(real["amount"]) == list(given["amount"])
    assert list(new["at"]) == list(given["at"][new["_row"]])
    assert new["transaction_id"].isna().all()


def test_resample_measures_distances_on_scaled_features(lake):
    kept = set(resample(lake, "--sampler", "nearmiss")["_row"])
    frame = pd.read_parquet(lake)
    frame.assign(amount=frame["amount"].astype(float) / 2**20).to_parquet(lake)
    assert set(resample(lake, "--sampler", "nearmiss", "--overwrite")["_row"]) == kept


def test_real_and_new_rows_that_stand_for_clusters_are_written_as_such(lake):
    then = {"kind": "cluster_centroids", "voting": "hard", "sampling_strategy": {"Yes": 50}}
    found = run(lake, [{"kind": "smote", "then": [then], "name": "both"}], **{"output.balanced": True})
    rows = pd.read_parquet(f"{found.path}/balanced/both").query("label == 'Yes'")
    is_copy = rows["amount"].to_numpy() == pd.read_parquet(lake)["amount"][rows["_row"]].to_numpy()
    assert 0 < rows["_synthetic"].sum() < len(rows) == 50
    assert list(is_copy) == list(~rows["_synthetic"])


def test_a_dry_run_names_the_samplers_that_work_on_one_worker(lake):
    arguments = ["submit", "--data", str(lake), "--target", "label", "--sampler=svm_smote", "--sampler=oss"]
    output = " ".join(CliRunner().invoke(main, [*arguments, "--dry-run"]).output.split())
    assert "svm_smote fits an estimator on one worker, on up to 672 rows" in output
    assert "oss fits" not in output
