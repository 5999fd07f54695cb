"""imbalanced-learn's own tests of its Pipeline, on dimbal's. docs/migration.md explains those that fail."""

import re
import sys
from importlib import import_module

import imblearn.pipeline
import pytest

import dimbal

DIFFERENCES = {"test_pipeline_param_error", "test_pipeline_with_step_that_it_is_pipeline"}


class Outcomes:
    def __init__(self):
        self.passed, self.failed = [], []

    def pytest_runtest_logreport(self, report):
        if report.failed or (report.passed and report.when == "call"):
            getattr(self, report.outcome).append(re.search(r"::(\w+)", report.nodeid)[1])


def test_all_but_the_documented_differences_pass(monkeypatch):
    monkeypatch.setattr(imblearn.pipeline, "Pipeline", dimbal.Pipeline)
    monkeypatch.setattr(imblearn.pipeline, "make_pipeline", dimbal.make_pipeline)
    name, outcomes = "imblearn.tests.test_pipeline", Outcomes()
    assert import_module(name).Pipeline is dimbal.Pipeline
    plain = [
        "-p",
        "no:cacheprovider",
        "-p",
        "no:timeout",
        "-p",
        "no:xdist",
        "-c",
        "/dev/null",
        "--noconftest",
    ]
    pytest.main([*plain, "-q", sys.modules[name].__file__], plugins=[outcomes])
    assert set(outcomes.failed) == DIFFERENCES
    assert len(outcomes.passed) >= 70
