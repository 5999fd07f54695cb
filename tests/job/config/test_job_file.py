import datetime as dt
from pathlib import Path

import pytest

from dimbal.errors import JobError
from dimbal.job.config.loading import load_job
from dimbal.job.config.settings import parse_setting

LEAST = '[data]\npath = "rows.csv"\ntarget = "y"\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads jobs/nightly.toml from the folder above it."""
    monkeypatch.chdir(tmp_path)
    Path("jobs").mkdir()

    def load(text, *assignments):
        Path("jobs/nightly.toml").write_text(text, encoding="utf-8")
        return load_job("jobs/nightly.toml", dict(map(parse_setting, assignments)), dt.date(2027, 1, 31))

    return load


def test_defaults(load):
    job = load("\ufeff" + LEAST.replace("\n", "\r\n"))
    assert (job.name, job.seed, job.method, job.cv.folds) == ("nightly", 0, "stratified", 5)
    assert [entry["kind"] for entry in (*job.samplers, *job.models)] == [
        "none",
        "smote",
        "nearmiss",
        "logistic",
    ]
    assert load_job({"data": {"path": "lake/card data.v2.csv", "target": "y"}}, {}).name == "card-data"


def test_a_filter_keeps_the_digits_that_a_float_would_lose(load):
    written = '[["a", "in", [1234567890123456789.25, 0.10, 18446744073709551615]]]'
    for job in load(f"{LEAST}filters = {written}"), load(LEAST, f"data.filters={written}"):
        assert job.public()["data"]["filters"] == [["a", "in", ["1234567890123456789.25", 0.1, 2**64 - 1]]]


def test_paths_are_relative_to_where_they_were_written(load, tmp_path):
    job = load(LEAST)
    assert job.data.path == [f"{tmp_path}/jobs/rows.csv"]
    assert job.output.path == f"{tmp_path}/jobs/runs/{{name}}/{{fingerprint}}"
    job = load(LEAST, 'data.path=["a/*.csv", "s3://lake/b", "~/c"]', "output.path=out")
    assert job.data.path == [f"{tmp_path}/a/*.csv", "s3://lake/b", f"{Path.home()}/c"]
    assert job.output.path == f"{tmp_path}/out"


def test_dates_are_filled_in(load):
    job = load(
        'name = "run-{date:%Y%m}"\n[data]\npath = "/lake/{date+1w:%Y/%m/%d}"\ntarget = "y"\ntime = "t"\n'
        'filters = [["day", "in", ["{date}", "{date-90d}"]], ["n", ">", 3]]\n[split]\nend = "{date-7d}"',
        "output.path=/runs/{date}/{fingerprint}",
    )
    assert (job.name, job.data.path, job.split.end) == ("run-202701", ["/lake/2027/02/07"], "2027-01-24")
    assert job.data.filters == [["day", "in", ["2027-01-31", "2026-11-02"]], ["n", ">", 3]]
    assert job.output.path == "/runs/2027-01-31/{fingerprint}"


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("cv.folds = 3", 3),
        ("prepare.scale=robust", "robust"),
        ("output.balanced=true", True),
        ("data.target=1.50", "1.50"),
        ("name=2027-01-31", "2027-01-31"),
        ("data.positive=Yes", "Yes"),
        ("data.drop=a=b", ["a=b"]),
        ('data.drop=["a, b", "c"]', ["a, b", "c"]),
        ("data.drop=[a, 7]", ["a", "7"]),
        ("data.csv.separator= ", " "),
        ("data.csv.missing=-999", ("-999",)),
        ("samplers=[none,smote]", [{"kind": "none"}, {"kind": "smote"}]),
    ],
)
def test_set_takes_toml_or_plain_text(load, assignment, value):
    found = load(LEAST, assignment)
    for part in assignment.partition("=")[0].strip().split("."):
        found = getattr(found, part)
    assert found == value


def test_set_reaches_samplers_and_models_by_position(load):
    job = load(
        LEAST + '[models]\nkind = "tree"', "samplers.1.k_neighbors=3", "models.0.grid.max_depth=[2, 4]"
    )
    assert job.samplers[1] == {"kind": "smote", "k_neighbors": 3}
    assert job.models == [{"kind": "tree", "grid": {"max_depth": [2, 4]}}]
    assert load(LEAST).samplers[1] == {"kind": "smote"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "The job needs data.path and data.target"),
        ('[data]\npath = "a"\ntaget = "y"', "no key 'data.taget'. Did you mean 'target'"),
        (LEAST + "folds = 3", "no key 'data.folds'. Did you mean 'cv.folds'"),
        (LEAST + '[[sampler]]\nkind = "smote"', "Did you mean 'samplers'"),
        (LEAST + '[data.csv]\nseperator = ";"', "no key 'data.csv.seperator'. Did you mean 'separator'"),
        (LEAST + "[gate]\nmin_recal = 0.5", "Did you mean 'min_recall'"),
        (LEAST + '[cv]\nselect_by = "auc"', "Did you mean 'roc_auc'"),
        (LEAST + "[cv]\nfolds = 1", "folds must be 2 or more"),
        (LEAST + "[[models]]\nC = 1", "models.0: each entry needs a kind"),
        (LEAST + '[[models]]\nkind = "logistic"\ngrid.C = 1', "under grid needs a list"),
        (LEAST + '[split]\ntest_size = "30%"', "split.test_size: expected a share"),
        (LEAST + '[split]\nmethod = "stratify"', "split.method: it should be 'stratified'"),
        (LEAST + '[split]\ngap = "7d"', "split.gap needs"),
        (LEAST + 'weight = "y"', "the target cannot also be"),
        ('output = "runs"\n' + LEAST, r"output must be a table: write \[output\]"),
        ('date = "2027-01-01"\n' + LEAST, "Pass --date"),
        ('name = "{date-3m}"\n' + LEAST, "Cannot read '{date-3m}'"),
        ('name = "{date-99999999d}"\n' + LEAST, "outside the years"),
        ("a,b\n1,2", "nightly.toml is not a job file.*line 1"),
        (f"```toml\n{LEAST}```", "Remove the ``` lines"),
        (LEAST.replace("= ", "=\N{NO-BREAK SPACE}"), "line 2.*no-break space"),
        (LEAST.replace('"y"', "“y”"), "line 3.*left double quotation mark"),
        (LEAST.replace("rows", r"C:\Users\rows"), "line 2.*with / in place of"),
        (LEAST.replace('"y"', "y"), "line 3.*Put text in quotes"),
    ],
)
def test_a_mistake_in_the_file_is_explained(load, text, message):
    with pytest.raises(JobError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("cv.folds", "KEY=VALUE"),
        ("cv.fold=3", "Did you mean 'folds'"),
        ("cv.folds=3\nseed = 2", "cv.folds: it should be a valid integer"),
        ("data.path=", "data.path is empty"),
        ("samplers.smote.k_neighbors=3", "go by position"),
        ("samplers.3.k_neighbors=3", "go by position"),
        ("date=2027-01-01", "Pass --date"),
    ],
)
def test_a_mistake_in_set_is_explained(load, assignment, message):
    with pytest.raises(JobError, match=message):
        load(LEAST, assignment)


def test_a_secret_is_in_no_message_and_no_record(load):
    with pytest.raises(JobError) as refusal:
        load(LEAST, "data.storage=hunter2")
    job = load(LEAST, "data.storage.secret=hunter2", "data.path=s3://me:hunter2@lake/rows")
    assert "hunter2" not in f"{refusal.value} {job.public()}"
