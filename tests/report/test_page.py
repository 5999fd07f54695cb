import copy
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dimbal
from dimbal.report.page import render_report
from tests.report.runs import FEATURE, FIRST_ID, FRAUD, TARGET

SECTIONS = (
    "verdict comparison ranking threshold calibration confusion influence resampling learning data times"
)


@pytest.fixture
def report(page, finished):
    page.goto((Path(finished.path) / "report.html").as_uri())
    return page


@pytest.fixture
def results(finished):
    return copy.deepcopy((finished.metrics, finished.diagnostics, finished.manifest))


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


def test_it_has_every_section_and_fetches_nothing(page, finished):
    address, requests = (Path(finished.path) / "report.html").as_uri(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    page.wait_for_load_state("networkidle")
    assert requests == [address]
    assert [one.get_attribute("id") for one in page.locator("section").all()] == SECTIONS.split()
    assert page.inner_text(".verdict") == finished.verdict
    assert "The gate passed" in page.inner_text(".gate")
    charts = {name: page.locator(f"#{name} figure > svg").count() for name in SECTIONS.split()}
    drawn = {"ranking": 2, "threshold": 3, "calibration": 1, "resampling": 2, "learning": 2}
    assert {name: n for name, n in charts.items() if n} == drawn


def test_its_numbers_are_the_runs(report, finished):
    best = next(one for one in finished.metrics["candidates"] if one["name"] == finished.best)
    rows = report.locator("#comparison tr:has(td)")
    assert rows.count() == len(finished.metrics["candidates"])
    assert rows.first.locator("th").inner_text() == finished.best
    assert rows.first.locator("td").all_inner_texts()[2] == f"{best['test']['average_precision']:.3f}"
    assert rows.first.locator("circle").count() == 2
    cells = report.locator(".confusion").first.locator("td[class]").all_inner_texts()
    assert cells == [f"{n:,}" for row in best["test"]["confusion"] for n in row]
    assert report.locator("#influence th").first.inner_text() == FEATURE


def test_the_drawn_roc_curve_has_the_reported_area(report, finished):
    points = report.locator("#ranking figure").last.locator("polyline").last.get_attribute("points")
    x, y = np.array([point.split(",") for point in points.split()], float).T
    area = np.trapezoid(1 - y / y.max(), x / x.max())
    assert area == pytest.approx(finished.comparison().loc[finished.best, "roc_auc"], abs=0.005)


def test_names_and_labels_stay_text(report):
    text = report.inner_text("main")
    assert all(name in text for name in (FEATURE, TARGET, FRAUD))
    assert report.locator("script, img, #injected").count() == 0


def test_it_holds_no_id_and_no_path(finished):
    html = finished.report().html
    assert "is read as text" in html  # The note about the id column is there, without an example.
    assert FIRST_ID not in html
    assert str(Path(finished.path).parent) not in html


def test_it_fits_a_phone_and_a_printed_page(report):
    report.set_viewport_size({"width": 360, "height": 740})
    assert overflow(report) == 0
    report.emulate_media(media="print")
    report.set_viewport_size({"width": 718, "height": 1000})  # A4 less its margins
    assert overflow(report) == 0


def test_500_candidates_keep_it_small_and_keep_the_baseline_in_view(page, results):
    metrics, diagnostics, manifest = results
    baseline = next(one for one in metrics["candidates"] if one["test"] and one["sampler"] == "none")
    curves = diagnostics["candidates"][baseline["name"]]
    metrics["candidates"] = [baseline]
    for number in range(499):
        cv = {"average_precision": {"mean": 0.99 - number / 1e4, "std": 0.01, "folds": [0.98, 1.0]}}
        name = f"smote{number}+logistic[{'x' * 200}]"
        metrics["candidates"].append(baseline | {"name": name, "sampler": f"smote{number}", "cv": cv})
        diagnostics["candidates"][name] = curves
    metrics["best"] = metrics["candidates"][1]["name"]
    html = render_report(metrics, diagnostics, manifest)
    assert len(html) < 350_000
    page.set_content(html)
    assert page.locator("#comparison tr:has(td)").count() == 500
    assert page.locator("#comparison tr:has(td):visible th").last.inner_text() == baseline["name"]
    assert baseline["name"] in page.inner_text("#ranking .legend")
    assert overflow(page) == 0


def test_undefined_metrics_and_a_failed_gate(page, results):
    metrics, diagnostics, manifest = results
    for one in metrics["candidates"]:
        one["cv"]["average_precision"] = {"mean": None, "std": None, "folds": [None, None]}
        for view in filter(None, (one["test"], one["test_uncalibrated"])):
            view |= {name: None for name, value in view.items() if isinstance(value, float)}
    for own in diagnostics["candidates"].values():
        for curves in (own["validation"], own["test"]):
            curves["recall"] = curves["precision"] = [None] * len(curves["recall"])
        own["epochs"] = [epoch | {"train_loss": float("nan")} for epoch in own["epochs"]]
    manifest["gate"] = {"passed": False, "checks": [{"passed": False, "message": "test f1 is undefined"}]}
    html = render_report(metrics, diagnostics, manifest)
    assert not re.search(r"\b(None(?! of)|nan|inf)\b", html)
    page.set_content(html)
    assert "The gate failed" in page.inner_text(".gate")


def test_many_classes_and_one_hold_out(page, tmp_path):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(30), np.arange(30) * 4 + 30)
    frame = pd.DataFrame({"x": rng.normal(labels), "label": [f"class {label:02}" for label in labels]})
    frame.to_parquet(tmp_path / "many.parquet")
    data = {"path": str(tmp_path / "many.parquet"), "target": "label"}
    job = {"data": data, "samplers": ["random_over"], "cv": {"folds": 0}}
    run = dimbal.run(job, output=tmp_path / "run", quiet=True)
    page.set_content(run.report().html)
    matrix = page.locator(".confusion").first
    cells = [int(cell.replace(",", "")) for cell in matrix.locator("td[class]").all_inner_texts()]
    assert (len(cells), sum(cells)) == (100, sum(run.metrics["rows"]["test"].values()))
    assert "21 others" in matrix.inner_text()
    assert "one validation hold-out" in page.inner_text("#comparison")
    assert page.locator("#resampling figcaption").all_inner_texts() == ["Before resampling", "random_over"]
    page.set_viewport_size({"width": 360, "height": 740})
    assert overflow(page) == 0


def test_it_says_why_fewer_rows_are_resampled_than_are_in_training(results):
    metrics, diagnostics, _ = results
    before = diagnostics["candidates"][metrics["best"]]["picture"]["before"]["rows"]
    for held_back in (0, 5):
        metrics["rows"]["train"] = {label: n + held_back for label, n in before.items()}
        assert ("held back for early stopping" in render_report(*results)) == bool(held_back)
