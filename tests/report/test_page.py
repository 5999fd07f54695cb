import copy
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import trapezoid

from dimbal.report.confusion import Confusion
from dimbal.report.numbers import percent
from dimbal.report.page import render_report
from tests.report.reading import tiles, winner_of
from tests.report.runs import FEATURE, FIRST_ID, FRAUD, KINDS, LONG_FRAUD, TARGET

SECTIONS = (
    "verdict comparison periods threshold ranking calibration confusion influence resampling learning "
    "timeline data times"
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
    drawn = {"periods": 4, "ranking": 2, "threshold": 3, "calibration": 1, "resampling": 2, "learning": 2}
    assert {name: n for name, n in charts.items() if n} == drawn


def test_its_numbers_are_the_runs(report, finished):
    best, rows = winner_of(finished), report.locator(".folds tbody tr")
    assert rows.count() == len(finished.metrics["candidates"])
    assert rows.first.locator("th").inner_text().startswith(finished.best.partition("[")[0])
    for text, value in (
        (rows.first.locator("td").first.inner_text(), best["cv"]["average_precision"]["mean"]),
        (report.locator(".tested .best td").nth(2).inner_text(), best["test"]["average_precision"]),
        (tiles(report)["Average precision"], best["test"]["average_precision"]),
    ):
        assert float(text.split()[0]) == pytest.approx(value, abs=0.0005)
    assert rows.first.locator("circle").count() == 2
    cells = report.locator(".confusion").first.locator("td[class]").all_inner_texts()
    assert cells == [f"{n:,}" for row in best["test"]["confusion"] for n in row]
    assert report.locator("#influence th").first.inner_text() == FEATURE


def test_the_drawn_roc_curve_has_the_reported_area(report, finished):
    points = report.locator("#ranking figure").last.locator("polyline").last.get_attribute("points")
    x, y = np.array([point.split(",") for point in points.split()], float).T
    area = trapezoid(1 - y / y.max(), x / x.max())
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
    assert len(html) < 400_000
    page.set_content(html)
    assert page.locator(".folds tbody tr").count() == 500
    assert page.locator(".folds tbody th:visible").last.inner_text().startswith("none+")
    assert "none+" in page.inner_text("#ranking .legend")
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


def test_a_grid_shows_what_differs_and_enough_digits(page, grid):
    metrics = copy.deepcopy(grid.metrics)
    for number, one in enumerate(metrics["candidates"]):
        one["cv"]["brier"]["mean"] = 0.003 + number / 1e6
    page.set_content(render_report(metrics, grid.diagnostics, grid.manifest))
    names = page.locator(".folds tbody th").all_text_contents()
    assert sorted(name.strip() for name in names) == sorted(
        f"C={one['grid']['model']['C']}" for one in grid.metrics["candidates"]
    )
    assert "max_iter=100, tol=0.0001" in page.inner_text("#comparison .note")
    means = page.locator(".folds").first.locator("td:first-of-type").all_inner_texts()
    assert len(set(means)) == len(means) == 14
    assert "one validation hold-out" in page.inner_text("#comparison")
    assert page.inner_text(".verdict") == grid.verdict and page.inner_text(".verdict small") in grid.best


def test_every_class_is_named_with_its_own_figures(page, classes):
    page.set_content(classes.report().html)
    test = winner_of(classes)["test"]
    for label in KINDS:
        cells = page.locator("#classes tr", has_text=label).locator("td").all_inner_texts()
        assert cells[1] == f"{classes.metrics['rows']['test'][label]:,}"
        assert cells[-2] == percent(test["per_class"][label]["recall"])
    matrix = page.locator(".confusion").first
    assert matrix.locator("td").all_inner_texts() == [str(n) for row in test["confusion"] for n in row]
    assert all(label in matrix.inner_text() for label in KINDS)
    assert "mean of the classes" in tiles(page)["Recall"]
    assert "positive class only" in tiles(page)["Alerts per day"]
    assert "positive class only" in tiles(page)["Share of amount caught"]


def test_a_matrix_of_too_many_classes_keeps_the_largest_and_the_positive():
    counts = np.arange(900).reshape(30, 30)
    per_class = {f"class {n}": {"support": row.sum()} for n, row in enumerate(counts)}
    merged = Confusion.of({"per_class": per_class, "confusion": counts.tolist()}, "class 0")
    assert merged.labels == ["class 0", *(f"class {n}" for n in range(20, 30)), "19 others"]
    assert (np.sum(merged.rows), merged.rows[1][2]) == (counts.sum(), counts[20, 21])
    assert [merged.cell(n) for n in (0, 2.5, 9999, 12_345, 1_234_567)] == ["0", "2.5", "9999", "12k", "1.2M"]


def test_weighted_figures_say_so(page, labels):
    page.set_content(labels.report().html)
    rows, weighted = labels.metrics["rows"]["test"], winner_of(labels)["test"]["positive_rate"]
    share = rows[LONG_FRAUD] / sum(rows.values())
    assert f"test rows ({share:.1%}), and {percent(weighted)} of their weight" in page.inner_text("header")
    for section in ("verdict", "threshold", "ranking", "calibration", "confusion"):
        assert "weighted by weight" in page.inner_text(f"#{section}")


def test_every_feature_has_its_influence(page, demo):
    page.set_content(demo.report().html)
    features = demo.metrics["data"]["numeric"] + demo.metrics["data"]["categorical"]
    assert sorted(demo.influence()["feature"]) == sorted(features)
    assert page.locator("#influence th").all_text_contents() == list(demo.influence()["feature"])


def test_long_tails_do_not_squash_the_maps(demo):
    cells = demo.diagnostics["candidates"][demo.best]["picture"]["before"]["cells"]
    honest, fraud = (np.array(cells[label]) for label in "01")
    assert (honest > 0).mean() > 0.3 and honest.max() < 0.02 * honest.sum()
    centres = [np.average(np.arange(len(grid)), weights=grid.sum(axis=1)) for grid in (honest, fraud)]
    assert centres[0] < centres[1]


def test_it_says_why_fewer_rows_are_resampled_than_are_in_training(results):
    metrics, diagnostics, _ = results
    before = diagnostics["candidates"][metrics["best"]]["picture"]["before"]["rows"]
    for held_back in (0, 5):
        metrics["rows"]["train"] = {label: n + held_back for label, n in before.items()}
        assert ("held back for early stopping" in render_report(*results)) == bool(held_back)
