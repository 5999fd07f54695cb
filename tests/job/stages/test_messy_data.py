"""Awkward columns through `dimbal submit`, and new files of other shapes through `dimbal predict`."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from dimbal import load
from tests.command_line import QUICK, dimbal, predicted

SIZE = 400
ROLES = ["--set=data.categorical=[mcc,size]", "--set=data.id=order", "--set=data.csv.missing=-999"]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "order": np.arange(SIZE),
            "amount": rng.lognormal(5, 1, SIZE).round(2),
            "age": pd.array(rng.integers(18, 90, SIZE), "Int64"),
            "vip": rng.random(SIZE) < 0.3,
            "branch": rng.choice(["00123", "123", "04567", "12345"], SIZE),
            "country": rng.choice(["NA", "GB", "true"], SIZE),
            "mcc": rng.choice([742, 5411], SIZE),
            "size": rng.choice(["1.50", "2", "5 kg"], SIZE),
            "constant": 7,
            "empty": np.nan,
            "one_level": "a",
        }
    )
    frame.loc[::9, "age"] = None
    risk = 0.1 + 0.3 * (frame.branch == "00123") + 0.2 * (frame.country == "NA") + 0.2 * (frame.mcc == 742)
    return frame.assign(churn=np.where(rng.random(SIZE) < risk, "Yes", "No"))


@pytest.fixture(scope="module")
def run(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("churn")
    rows.fillna({"age": -999}).to_csv(folder / "rows.csv")
    job = ["--data", folder / "rows.csv", "--target", "churn", "--sampler", "smote", "--set", "cv.folds=2"]
    log = dimbal("submit", *job, *ROLES, "--set", "data.csv.text=country", "--output", folder / "run").stderr
    assert "Left out: Unnamed: 0 (a saved index), order (data.id)" in log
    return folder / "run"


@pytest.fixture
def score(run, tmp_path):
    def score(frame, exit_code=0, **options):
        frame.to_csv(tmp_path / "new.csv", index=False, **options)
        if exit_code:
            return dimbal("predict", run, tmp_path / "new.csv", tmp_path / "no", exit_code=exit_code).stderr
        return predicted(run, tmp_path / "new.csv", tmp_path / "out")["score"].to_numpy()

    return score


@pytest.fixture(scope="module")
def expected(run):
    return lambda frame: pytest.approx(load(run).predict_proba(frame)[:, 1], rel=1e-9)


def test_labels_are_reported_and_predicted_as_written(run):
    metrics = json.loads((run / "metrics.json").read_text())
    assert (
        list(metrics["rows"]["test"]) == list(metrics["candidates"][0]["test"]["per_class"]) == ["No", "Yes"]
    )
    predictions = pd.read_parquet(run / "predictions")
    assert set(predictions.churn) == set(predictions.prediction) == {"No", "Yes"}


@pytest.mark.parametrize("scale", ["standard", "minmax", "robust"])
def test_constant_and_empty_columns_give_no_nan_and_no_weight(rows, tmp_path, scale):
    rows.assign(untyped=None).to_parquet(tmp_path / "rows.parquet")
    job = ["--data", tmp_path / "rows.parquet", "--target", "churn", "--sampler", "smote", "--set=cv.folds=0"]
    log = dimbal("submit", *job, f"--set=prepare.scale={scale}", "--output", tmp_path / "run").stderr
    model = load(tmp_path / "run")
    assert {"constant", "empty"} <= set(model.feature_names_in_) and "untyped (empty)" in log
    scores = [model.predict_proba(frame) for frame in (rows, rows.assign(constant=9, empty=1.5))]
    np.testing.assert_allclose(*scores, equal_nan=False)


@pytest.mark.parametrize(
    "chosen",
    [
        "order >= 0",
        "order == 1",
        "branch == '12345'",
        "branch == '123'",
        "country == 'NA'",
        "country == 'true'",
        "size == '1.50'",
    ],
)
def test_new_rows_take_the_models_types_whatever_they_look_like_alone(rows, score, expected, chosen):
    some = rows.query(chosen)
    assert score(some) == expected(some)


def test_new_rows_may_be_written_another_way(rows, score, expected):
    assert score(rows, sep=";", decimal=",") == expected(rows)
    assert score(rows.fillna({"age": -999})) == expected(rows)
    padded = rows.assign(mcc=rows.mcc.map("{:04}".format), constant="007", vip=rows.vip.astype(int))
    assert score(padded) == expected(rows)
    assert score(rows.astype({"mcc": float})) == expected(rows)


def test_columns_are_matched_by_name_and_others_ignored(rows, score, expected):
    extras = {"seen": "01/02/2027", "price": "$5", "count": ["oops", *range(SIZE - 1)]}
    assert score(rows.assign(**extras).iloc[:, ::-1]) == expected(rows)
    assert "needs column 'amount'" in score(rows.drop(columns="amount"), exit_code=3)


def test_an_unseen_category_is_scored_as_unknown(rows, score, expected):
    rows = rows[:50]  # In a large batch, a wholly unknown column is an error.
    unknown = score(rows.assign(branch="4567"))
    assert unknown == expected(rows.assign(branch="anything else"))
    assert unknown != expected(rows.assign(branch="04567"))


def test_text_where_the_model_needs_numbers_is_named(rows, score):
    refusal = score(rows.assign(amount="lots"), exit_code=3)
    assert "numbers in column 'amount'" in refusal and "'lots' in data row 1" in refusal


def test_parquet_of_other_types_scores_the_same(rows, run, expected, tmp_path):
    other = rows.astype({"mcc": "category", "branch": "category", "age": float, "vip": "boolean"})
    other.assign(amount=rows.amount.astype(str).map(Decimal), empty=None).to_parquet(tmp_path / "new.pq")
    assert predicted(run, tmp_path / "new.pq", tmp_path / "out")["score"].to_numpy() == expected(rows)


def test_a_category_of_another_type_in_parquet_is_named(rows, run, tmp_path):
    def log(exit_code=0, **columns):
        rows.assign(**columns).to_parquet(tmp_path / "new.pq")
        command = ["predict", run, tmp_path / "new.pq", tmp_path / "out", "--overwrite"]
        return dimbal(*command, exit_code=exit_code).stderr

    assert "unknown category" not in log()
    assert "123 could be the category '00123' or '123'" in log(3, branch=rows.branch.astype(int))
    assert "'size' holds numbers, but the model knows it as text" in log(size=2)
    assert "needs categories in column 'country'" in log(3, country=rows.country.str.split())
    assert "not UTF-8" in log(3, country=rows.country.str.encode("utf-16"))


def test_a_column_that_the_job_does_not_use_cannot_stop_it(rows, tmp_path):
    rows.assign(seen="01/02/2027")[["amount", "seen", "churn"]].to_csv(tmp_path / "rows.csv", index=False)
    job = ["submit", "--data", tmp_path / "rows.csv", "--target", "churn", "--dry-run", "--set"]
    for setting in ("data.drop=seen", "data.features=amount"):
        assert "Numeric features (1): amount" in dimbal(*job, setting).stdout
    filtered = ["data.drop=seen", "--set", 'data.filters=[["seen", ">", "2027-01-15"]]']
    for settings in (["data.time=seen"], filtered):
        assert "day first or month first" in dimbal(*job, *settings, exit_code=3).stderr


@pytest.mark.parametrize("odd", ["1.10", "12E3", "+4479", "038.9"])
def test_ids_and_categories_that_look_like_numbers_keep_their_spelling(rows, run, tmp_path, odd):
    codes = [*map(str, range(SIZE - 1)), odd]
    rows.assign(order=codes, code=codes).to_csv(tmp_path / "new.csv", index=False)
    assert predicted(run, tmp_path / "new.csv", tmp_path / "out").order.tolist() == codes
    roles = ["--target=churn", "--id=order", "--set=data.categorical=code", "--set=data.drop=size"]
    dimbal("resample", tmp_path / "new.csv", tmp_path / "same", "--sampler=none", *roles)
    written = pd.read_parquet(tmp_path / "same").sort_values("_row")
    assert written.order.tolist() == written.code.tolist() == codes


def test_a_model_trained_on_decimal_commas_does_not_guess_at_a_point(rows, tmp_path):
    data, new = tmp_path / "data.tsv", tmp_path / "new.tsv"
    rows[["amount"]].assign(label=np.arange(SIZE) % 2).to_csv(data, sep="\t", decimal=",", index=False)
    dimbal("submit", "--data", data, "--target", "label", "--output", tmp_path / "run", *QUICK)
    new.write_text("amount\tlabel\n1.234\t0\n")
    refusal = dimbal("predict", tmp_path / "run", new, tmp_path / "scores", exit_code=3).stderr
    assert "could be a fraction or thousands" in " ".join(refusal.split())
