import shutil

import pytest

import dimbal
from tests.report.runs import classes_job, demo_job, grid_job, labels_job, payments_job


@pytest.fixture(scope="package")
def browser():
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium"):
        pytest.skip("install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """A tab. The test fails if anything in it logs an error."""
    tab, errors = browser.new_page(), []
    tab.set_default_timeout(120_000)
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.errors = errors
    yield tab
    tab.close()
    assert errors == []


@pytest.fixture(scope="package")
def finished(tmp_path_factory):
    """A run with time, amounts, a grid, epochs, a gate and markup wherever the data can put it."""
    job = payments_job(tmp_path_factory.mktemp("finished"))
    job["models"] = [{"kind": "logistic", "grid": {"C": [0.001, 1.0]}}, {"kind": "sgd"}]
    job["samplers"] = ["none", "smote"]
    job |= {"threshold": {"rule": "cost", "value": 5.0}, "gate": {"min_roc_auc": 0.5}}
    return dimbal.run(job, quiet=True)


def _run_of(job_in):
    @pytest.fixture(scope="package")
    def run(tmp_path_factory):
        folder = tmp_path_factory.mktemp("report")
        return dimbal.run(job_in(folder), output=folder / "runs/first", quiet=True)

    return run


demo, classes, grid, labels = map(_run_of, (demo_job, classes_job, grid_job, labels_job))
