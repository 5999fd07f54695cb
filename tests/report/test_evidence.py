"""What a reviewer asks for is on the page and in the terminal, and is what the run measured."""

import copy

import pytest

from dimbal.report.headline import Headline
from dimbal.report.numbers import count, interval, percent
from dimbal.report.page import render_report
from dimbal.report.terminal import print_results
from tests.report.reading import tiles, winner_of


def cells(row):
    return row.locator("td").all_inner_texts()


def printed(run, capsys, metrics=None):
    print_results(metrics or run.metrics, run.manifest, run.path)
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_metrics_and_differences_have_their_intervals(page, demo):
    page.set_content(demo.report().html)
    low, high = winner_of(demo)["test_intervals"]["recall"]
    assert f"{low:.1%} to {high:.1%}" in tiles(page)["Recall"]
    for one in demo.metrics["candidates"]:
        if one["name"] != demo.best:
            lead = one["test_difference"]["average_precision"]
            shown = cells(page.locator(".tested tr", has_text=one["name"]))[-1].replace("to", "").split()
            expected = [lead["difference"], *lead["interval"]]
            assert list(map(float, shown)) == pytest.approx(expected, abs=0.0005)


def test_segments_are_listed_and_small_ones_marked(page, labels):
    page.set_content(labels.report().html)
    segments, rows = labels.metrics["segments"]["region"], page.locator("#segments tbody tr").all()
    assert {one["small"] for one in segments.values()} == {True, False}
    for row, (name, one) in zip(rows, segments.items(), strict=True):
        assert row.locator("th").inner_text() == name + " small" * one["small"]
        assert cells(row)[:3] == [f"{one[key]:,}" for key in ("rows", "positives", "alerts")]
        assert cells(row)[4].startswith(percent(one["recall"]))


def test_each_day_is_drawn_at_its_value(page, grid):
    page.set_content(grid.report().html)
    chart, days = page.locator("#periods figure").first, grid.metrics["periods"].values()
    top = float(chart.locator("text.end").last.text_content())
    drawn = [top * (1 - float(dot.get_attribute("cy")) / 200) for dot in chart.locator("circle").all()]
    assert drawn == pytest.approx([day["alerts_per_day"] for day in days], abs=top / 1000)
    assert chart.locator("circle[fill]").count() == sum(day["small"] for day in days) > 0
    assert page.locator("#periods tbody tr").count() == len(days)


def test_every_window_has_its_dates(page, demo, capsys):
    page.set_content(demo.report().html)
    windows = demo.metrics["windows"]
    fits = [*(fold.values() for fold in windows["folds"]), (windows["train"], windows["test"])]
    for row, sides in zip(page.locator("#timeline tbody tr").all(), fits, strict=True):
        assert cells(row)[1:] == [f"{side['first'][:16]}\nto {side['last'][:16]}" for side in sides]
        train, gap, held_out = (bar.bounding_box() for bar in row.locator(".lane i").all())
        assert train["x"] < gap["x"] < held_out["x"]
    assert gap["width"] == pytest.approx(held_out["width"], rel=0.02)  # Both are 7 days.
    for text in (page.inner_text("#verdict"), " ".join(printed(demo, capsys))):
        assert f"tested on rows from {windows['test']['first'][:10]} to 2026-04-04" in text
        assert f"saw no row after {windows['trained_until'][:10]}" in text


def test_a_missed_rule_says_so_in_place(page, labels, capsys):
    page.set_content(labels.report().html)
    rule = winner_of(labels)["rule"]
    for text in (
        page.inner_text(".rule.bad"),
        page.inner_text("#threshold"),
        " ".join(printed(labels, capsys)),
    ):
        assert "missed on the validation and test rows" in text and "at least 95%" in text
        assert f"{percent(rule['validation']['value'])} on the validation rows" in text


@pytest.mark.parametrize(
    ("on_test", "within_chance", "tone", "shown"),
    [(0.96, True, "good", "96.0%"), (0.9498, True, "warn", "94.98%"), (0.7, False, "bad", "70.0%")],
)
def test_a_rule_is_judged_on_the_test_rows_too(labels, on_test, within_chance, tone, shown):
    headline = Headline(copy.deepcopy(labels.metrics), labels.manifest)
    headline.best["rule"].update(note=None, validation={"value": 0.97, "met": True})
    headline.best["rule"]["test"] = {"value": on_test, "met": on_test >= 0.95, "within_chance": within_chance}
    assert headline.rule.tone == tone and f"{shown} on the test rows" in headline.rule.details[0]


def test_an_alerts_job_leads_with_its_budget(page, grid, capsys):
    page.set_content(grid.report().html)
    best, lines = winner_of(grid), printed(grid, capsys)
    assert list(tiles(page))[:2] == ["Alerts per day", "Precision in each day's top 4"]
    assert "a budget of 4 alerts a day" in page.inner_text(".rule")
    headings = page.locator("#threshold thead th").all_inner_texts()
    days = count(grid.metrics["evaluation"]["days"]["validation"])
    assert (headings[1], headings[-1]) == ("Alerts per day", f"Amount missed in {days} days")
    chosen = cells(page.locator("#threshold tr", has_text="chosen"))
    assert chosen[0] == count(best["validation"]["alerts_per_day"])
    assert chosen[-1].endswith(f"{percent(1 - best['validation']['amount_caught'])} of all")
    first = lines[lines.index("Metric Value 95% interval") + 2]
    ends = interval(best["test_intervals"]["alerts_per_day"], "alerts_per_day")
    assert first == f"Alerts per day {count(best['test']['alerts_per_day'])} {ends}"


def test_the_gate_says_what_it_checked(page, demo, grid):
    page.set_content(demo.report().html)
    roc_auc = winner_of(demo)["test"]["roc_auc"]
    assert f"ROC AUC is {roc_auc:.3f} on the test rows, and must be at least 0.6" in page.inner_text(".gate")
    page.set_content(grid.report().html)
    assert "checked none" in page.inner_text(".gate") and "passed" not in page.inner_text(".gate")
    assert "No model has been promoted" in page.inner_text(".gate")
    drop = {"key": "max_drop", "metric": "recall", "value": 0.5, "promoted_value": 0.6, "limit": 0.02}
    gate = {"passed": False, "checks": [drop | {"rows": 1234, "passed": False}]}
    assert Headline(demo.metrics, demo.manifest | {"gate": gate}).gate.details == [
        "Not met: Recall is 50.0% against the promoted model's 60.0%, on 1,234 rows later than its training, "
        "and may be worse by at most 2 points."
    ]


def test_a_refit_and_a_sample_of_the_rows_are_named(page, demo, capsys):
    metrics = copy.deepcopy(demo.metrics)
    first, last = metrics["windows"]["train"]["first"], metrics["windows"]["test"]["last"]
    metrics["refit"] = {"rows": {"0": 9000, "1": 400}, "first": first, "last": last, "threshold": 0.3}
    Headline(metrics, demo.manifest).best["rows_used"] = 123
    page.set_content(render_report(metrics, demo.diagnostics, demo.manifest))
    for text in (page.inner_text("main"), " ".join(printed(demo, capsys, metrics))):
        assert "trained again on 9,400 rows up to 2026-04-04, and has a threshold of 0.3." in text
        assert "saw no row after" not in text and "a sample of 123 of the" in text
    assert last[:16] in page.locator("#timeline tr", has_text="Shipped model").inner_text()
    assert f"numpy {demo.manifest['versions']['numpy']}" in page.inner_text("#data")
