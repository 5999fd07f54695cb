"""A category scores the same in whichever form it comes back."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from dimbal import LogisticRegression, OneHotEncoder, load
from dimbal.errors import DataError
from tests.command_line import QUICK, dimbal, predicted
from tests.read.reading import dataset_of

SIZE = 600
LEVELS = {
    "vip": ["true", "false"],
    "channel": ["web", "till", "caf\N{LATIN SMALL LETTER E WITH ACUTE}"],
    "padded": ["a  ", "bb "],
    "branch": ["007", "012", "345"],
    "mcc": ["742", "5411"],
    "region": ["EU", "AP", None],
}
FORMS = {
    "booleans": lambda rows: rows.assign(vip=rows.vip == "true"),
    "capitals": lambda rows: rows.assign(vip=rows.vip.str.upper()),
    "spaces": lambda rows: rows.assign(channel=rows.channel.str.normalize("NFD") + " "),
    "trimmed": lambda rows: rows.assign(padded=rows.padded.str.strip()),
    "numbers": lambda rows: rows.astype({"branch": int, "mcc": float}),
    "floats as text": lambda rows: rows.assign(mcc=rows.mcc + ".0"),
    "categories": lambda rows: rows.astype({"branch": float}).astype({"branch": "category"}),
    "NA": lambda rows: rows.fillna({"region": "NA"}),
    "read by pandas": lambda rows: pd.read_csv(io.StringIO(rows.to_csv(index=False))),
}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: rng.choice(levels, SIZE) for name, levels in LEVELS.items()}, dtype="str")


@pytest.fixture(scope="module")
def labels():
    return np.random.default_rng(1).random(SIZE) < 0.2


@pytest.fixture(scope="module")
def run(rows, labels, tmp_path_factory):
    folder = tmp_path_factory.mktemp("levels")
    rows.assign(y=labels).to_parquet(folder / "rows.parquet")
    dimbal("submit", "--data", folder / "rows.parquet", "--target", "y", "--output", folder / "run", *QUICK)
    return folder / "run"


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_model_knows_its_levels_in_other_forms(rows, run, tmp_path, form):
    model, other = load(run), FORMS[form](rows)
    expected = model.log_odds(rows)
    np.testing.assert_array_equal(model.log_odds(other), expected)
    scores = pytest.approx(model.predict_proba(rows)[:, 1], rel=1e-12)
    assert np.asarray(model.predict_proba(dd.from_pandas(other, 2)))[:, 1] == scores
    other.to_parquet(tmp_path / "new.parquet")
    assert predicted(run, tmp_path / "new.parquet", tmp_path / "out").score.to_numpy() == scores


@pytest.mark.parametrize("form", ["booleans", "capitals", "spaces", "trimmed", "NA", "floats as text"])
def test_a_csv_file_is_matched_in_the_same_way(rows, run, tmp_path, form):
    FORMS[form](rows).to_csv(tmp_path / "new.csv", index=False)
    assert "unknown" not in dimbal("predict", run, tmp_path / "new.csv", tmp_path / "out").stderr
    scores = pd.read_parquet(tmp_path / "out").score.to_numpy()
    assert scores == pytest.approx(load(run).predict_proba(rows)[:, 1], rel=1e-12)


def test_the_library_knows_its_levels_in_other_forms(rows, labels):
    model, encoder = LogisticRegression().fit(rows, labels), OneHotEncoder().fit(rows)
    for form in FORMS.values():
        np.testing.assert_array_equal(model.predict_proba(form(rows)), model.predict_proba(rows))
        encoded = encoder.transform(dd.from_pandas(form(rows), 2)).compute()
        np.testing.assert_array_equal(encoded, encoder.transform(rows))


def flags(trained, scored):
    encoder = OneHotEncoder().fit(pd.DataFrame({"c": trained}))
    return encoder.transform(pd.DataFrame({"c": scored})).to_numpy().tolist()


def test_a_level_that_pandas_reads_as_missing_is_found_again():
    assert flags(["EU", "NA"], ["EU", None]) == [[1, 0], [0, 1]]
    assert flags(["EU", "NA"], [None] * 100) == [[0, 0]] * 100
    assert flags(["EU", "NA", None], ["NA", None]) == [[0, 1, 0], [0, 0, 1]]


def test_a_levels_own_spelling_comes_first_and_codes_keep_theirs():
    assert flags(["007", "7", "a", "a "], ["007", "7", "a", "a "]) == np.eye(4).tolist()
    assert flags(["007", "012"], ["7", "NO"]) == [[0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("trained", "scored"), [(["007", "7"], [7]), (["a ", "a  "], ["a"]), (["NA", "None"], ["NA", None])]
)
def test_a_value_that_could_be_two_levels_is_an_error(trained, scored):
    with pytest.raises(DataError, match=r"In column 'c', .* could be the category"):
        flags(trained, scored)


def test_a_job_takes_a_level_with_stray_spaces_as_the_level(tmp_path):
    dataset = dataset_of(tmp_path, {"shop": ["a", "a ", "b", " a"], "y": [0, 1, 0, 1]})
    assert dataset.layout.levels["shop"].tolist() == ["a", "b"]


def test_a_saved_model_finds_a_level_that_pandas_read_as_missing(rows, labels, tmp_path):
    rows = rows.fillna({"region": "NA"})
    rows.assign(y=labels).to_parquet(tmp_path / "rows.parquet")
    dimbal(
        "submit", "--data", tmp_path / "rows.parquet", "--target", "y", "--output", tmp_path / "run", *QUICK
    )
    model = load(tmp_path / "run")
    np.testing.assert_array_equal(
        model.predict_proba(FORMS["read by pandas"](rows)), model.predict_proba(rows)
    )
