"""Every kind through a job, and its saved model on raw rows."""

import json
import pickle
import shutil
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner

import dimbal
from dimbal.cli import main
from dimbal.errors import DataError, JobError
from dimbal.models import MODELS
from tests.models.fitting import QUICK, clusters

# A different sampler and split for each kind. A new process loads them in this order.
SETUPS = {
    "logistic": ("smote", "stratified"),
    "sgd": ("class_weight", "random"),
    "tree": ("random_under", "ordered"),
    "balanced_forest": ("none", "stratified"),
    "balanced_bagging": ("class_weight", "time"),
    "easy_ensemble": ("none", "group"),
    "rusboost": ("none", "random"),
    "self_paced": ("tomek", "ordered"),
    "boosted": ("adasyn", "group"),
    "mlp": ("none", "time"),
    "embedding": ("smote_enn", "group"),
    "lstm": ("random_over", "ordered"),
    "sklearn": (
        "tomek",
        "stratified",
    ),  # skops imports all of scikit-learn, which takes torch if it is there.
}
FEATURES = ["a", "b", "c", "d", "shop"]

# Notes which extras each kind brings in, and anything that is unpickled from its files.
NEW_PROCESS = """
import json, sys
import numpy as np, pandas as pd, dimbal, dimbal.models
from dimbal.cli import main

seen, unpickled = {}, []
sys.addaudithook(lambda event, args: event == "pickle.find_class" and unpickled.append(args))
for kind in sys.argv[1:]:
    main(["predict", kind, "rows.parquet", f"{kind}-scores"], standalone_mode=False)
    unpickled.clear()
    model = dimbal.load(kind)
    seen[kind] = {"unpickled": list(unpickled), "extras": sorted({"torch", "xgboost"} & set(sys.modules))}
    np.save(kind, model.predict_proba(pd.read_parquet("rows.parquet")))
json.dump(seen, open("seen.json", "w"))
"""


@pytest.fixture(scope="module")
def rows():
    numbers, labels, codes = clusters(500)
    frame = pd.DataFrame(numbers * [1, 10, 100, 1] + 5, columns=list("abcd"))
    frame.loc[::17, "c"] = np.nan
    return frame.assign(
        shop=np.array(["bar", "fuel", "web", None])[codes[:, 0]],
        fraud=np.where(labels, "Yes", "No"),
        card=frame.index // 3,
        at=frame.index * 60,
        receipt=frame.index + 7000,
    )


@pytest.fixture(scope="module")
def folder(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    rows.to_parquet(folder / "rows.parquet")
    return folder


@pytest.fixture(scope="module")
def runs(folder):
    data = {"path": str(folder / "rows.parquet"), "target": "fraud", "id": ["receipt"], "features": FEATURES}

    def job(kind, sampler, method):
        return {
            "data": data | {"time": "at", "group": "card"},
            "split": {"method": method},
            "samplers": [sampler],
            "models": [{"kind": kind, **QUICK.get(kind, {}), **({"epochs": 12} if kind == "lstm" else {})}],
            "cv": {"folds": 0},
            "cluster": {"threads": 1},
        }

    return {kind: dimbal.run(job(kind, *SETUPS[kind]), output=folder / kind, quiet=True) for kind in MODELS}


@pytest.fixture(scope="module")
def seen_in_a_new_process(runs, folder):
    subprocess.run([sys.executable, "-c", NEW_PROCESS, *SETUPS], cwd=folder, check=True)
    return json.loads((folder / "seen.json").read_text())


@pytest.fixture
def model(runs):
    return runs["logistic"].model


@pytest.mark.parametrize("kind", MODELS)
def test_a_new_process_scores_as_the_job_did(kind, runs, folder, seen_in_a_new_process):
    [candidate] = runs[kind].metrics["candidates"]
    assert candidate["test"]["roc_auc"] > 0.85
    tested = pd.read_parquet(folder / kind / "predictions").set_index("_row")
    assert set(tested["prediction"]) == {"Yes", "No"}
    predicted = pd.read_parquet(folder / f"{kind}-scores").set_index("_row").loc[tested.index]
    pd.testing.assert_frame_equal(predicted, tested, atol=1e-5)
    np.testing.assert_allclose(np.load(folder / f"{kind}.npy")[tested.index, 1], tested["score"], atol=1e-5)


def test_only_the_kinds_that_need_an_extra_import_it(seen_in_a_new_process):
    extras = [seen_in_a_new_process[kind]["extras"] for kind in ("tree", "boosted", "mlp")]
    assert extras == [[], ["xgboost"], ["torch", "xgboost"]]


def test_loading_unpickles_nothing(seen_in_a_new_process):
    assert [seen["unpickled"] for seen in seen_in_a_new_process.values()] == [[]] * len(MODELS)


@pytest.mark.parametrize("kind", MODELS)
def test_a_pickle_in_place_of_a_model_file_is_refused(kind, runs, folder, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    for name in runs[kind].model.index["files"]:
        copy = shutil.copytree(folder / kind / "model", tmp_path / name)
        (copy / name).write_bytes(pickle.dumps(Trap()))
        with pytest.raises(DataError, match="damaged"):
            dimbal.load(copy)
    assert not (tmp_path / "ran").exists()


def test_a_missing_file_is_named(runs, folder, tmp_path):
    copy = shutil.copytree(folder / "tree" / "model", tmp_path / "model")
    (copy / "tree.json").unlink()
    with pytest.raises(DataError, match=r"incomplete or damaged.*tree\.json"):
        dimbal.load(copy)


@pytest.mark.parametrize("kind", MODELS)
def test_unseen_levels_score_alike_and_gaps_are_filled(kind, runs, rows):
    model, some = runs[kind].model, rows.head(40)
    unseen = model.predict_proba(some.assign(shop="casino"))
    np.testing.assert_array_equal(unseen, model.predict_proba(some.assign(shop=7995)))
    np.testing.assert_allclose(model.predict_proba(some.assign(a=None, shop=None)).sum(axis=1), 1)
    assert model.predict_proba(some.head(0)).shape == (0, 2)


def test_an_unseen_level_is_not_taken_for_a_known_or_missing_one(model, rows):
    shops = ["bar", "fuel", "web", None, "casino"]
    assert len(set(model.predict_proba(rows.iloc[[1] * 5].assign(shop=shops))[:, 1])) == 5


def test_columns_are_matched_by_name(model, rows):
    muddled = rows[FEATURES[::-1]].assign(note="hello").astype({"shop": "category", "c": "Float64"})
    for same in (muddled, pa.table(rows[FEATURES[::-1]]), rows[FEATURES].to_numpy()):
        np.testing.assert_array_equal(model.predict_proba(same), model.predict_proba(rows))


CONTAINERS = {
    "polars": pl.from_pandas,
    "lazy polars": lambda rows: pl.from_pandas(rows).lazy(),
    "polars categories": lambda rows: pl.from_pandas(rows).cast({"shop": pl.Categorical}),
    "arrow batch": pa.record_batch,
    "arrow stream": lambda rows: pa.table(rows).to_reader(),
    "arrow with an index": lambda rows: pa.table(rows.set_index("a")),
    "structured array": lambda rows: rows.to_records(index=False),
    "structured bytes": lambda rows: rows.to_records(index=False, column_dtypes={"shop": "S8"}),
    "dict of lists": lambda rows: rows.to_dict("list"),
    "list of dicts": lambda rows: rows.to_dict("records"),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_with_names_is_matched_by_them(model, rows, name):
    rows = rows.dropna(subset="shop")[["receipt", *FEATURES[::-1]]].reset_index(drop=True)
    np.testing.assert_array_equal(model.predict_proba(CONTAINERS[name](rows)), model.predict_proba(rows))
    with pytest.raises(DataError, match="needs column 'b'"):
        model.predict_proba(CONTAINERS[name](rows.drop(columns="b")))


def test_one_row_may_be_a_dict_or_a_series(model, rows):
    for row in (rows.iloc[0, ::-1], rows.iloc[0, ::-1].to_dict()):
        np.testing.assert_array_equal(model.predict_proba(row), model.predict_proba(rows[:1]))


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("huge", [1e30, -1e160, 1.7e308])
def test_a_huge_value_never_gets_a_nan_score(kind, huge, runs, rows):
    try:
        chances = runs[kind].model.predict_proba(rows.head(3).assign(a=huge, d=-huge))
    except DataError as error:
        assert "'a'" in str(error) or "'d'" in str(error)
    else:
        assert np.isfinite(chances).all()


def test_labels_follow_the_threshold(model, rows):
    assert list(model.classes_) == ["No", "Yes"]
    expected = np.where(model.predict_proba(rows)[:, 1] >= model.threshold, "Yes", "No")
    assert list(model.predict(rows)) == list(expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.drop(columns="b"), "needs column 'b'"),
        (lambda rows: dd.from_pandas(rows.drop(columns="b"), 2), "needs column 'b'"),
        (lambda rows: rows.rename(columns={"shop": "Shop"}), "Did you mean 'Shop'"),
        (lambda rows: pd.concat([rows, rows[["b"]]], axis=1), "more than one column 'b'"),
        (lambda rows: rows.assign(b="many"), "'b' must hold numbers"),
        (lambda rows: np.zeros((3, 2)), "in order: a, b, c, d, shop"),
        (lambda rows: da.zeros((3, 2)), "in order: a, b, c, d, shop"),
    ],
)
def test_rows_that_cannot_be_scored(model, rows, spoil, message):
    with pytest.raises(DataError, match=message):
        model.predict_proba(spoil(rows))


@pytest.mark.parametrize("kind", ["logistic", "boosted", "embedding"])
def test_dask_frames_are_scored_lazily_partition_by_partition(kind, runs, rows):
    model, frame = runs[kind].model, dd.from_pandas(rows, 4)
    wanted = rows["at"] > 10_000  # which empties the first partition
    chances, labels = (method(frame[frame["at"] > 10_000]) for method in (model.predict_proba, model.predict))
    assert chances.npartitions == labels.npartitions == 4
    np.testing.assert_allclose(chances.compute(), model.predict_proba(rows[wanted]), atol=1e-5)
    assert list(labels.compute()) == list(model.predict(rows[wanted]))


def test_dask_ml_can_wrap_it_on_real_workers(model, rows, client):
    from dask_ml.wrappers import ParallelPostFit

    chances = ParallelPostFit(model).predict_proba(dd.from_pandas(rows, 3))
    np.testing.assert_array_equal(chances.compute(), model.predict_proba(rows))


def test_a_saved_model_is_final(model, rows):
    with pytest.raises(JobError, match="run its job"):
        model.fit(rows, rows["fraud"])


@pytest.mark.parametrize(
    ("kind", "module", "extra"), [("lstm", "torch", "neural"), ("boosted", "xgboost", "boost")]
)
def test_a_missing_extra_gives_the_install_command(kind, module, extra, runs, folder, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    data, out = str(folder / "rows.parquet"), str(tmp_path / "out")
    submit = ["submit", "--data", data, "--target", "fraud", "--model", kind, "--output", out]
    for command in (submit, ["predict", str(folder / kind), data, out]):
        result = CliRunner().invoke(main, command)
        assert result.exit_code == 2
        assert f'pip install ".[{extra}]"' in result.stderr


def test_an_ensemble_has_a_format_that_the_first_release_refuses(runs):
    assert [runs[kind].model.index["format_version"] for kind in ("tree", "balanced_forest")] == [1, 2]
