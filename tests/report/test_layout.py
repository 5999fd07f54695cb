"""Every word of the report can be read on a phone, on a desktop and on paper."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dimbal.report.page import render_report
from tests.command_line import dimbal
from tests.report.runs import LONG_FRAUD

FAULTS = Path(__file__).with_name("layout_faults.js").read_text()
A4 = 703  # pixels, within the margins

needs_poppler = pytest.mark.skipif(not shutil.which("pdftoppm"), reason="install poppler-utils")


def faults_at(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    return page.evaluate(FAULTS)


@pytest.mark.parametrize("run", ["demo", "classes", "grid", "labels", "finished"])
def test_nothing_is_clipped_hidden_or_scrolled_sideways(page, run, request):
    check_layout(page, request.getfixturevalue(run).report().html)


def test_the_monitors_page_fits_too(page, finished, tmp_path):
    rows = pd.read_csv(finished.manifest["job"]["data"]["path"][0], parse_dates=["time"])
    rows["time"] += pd.Timedelta(days=700)
    rows["amount"] *= 100
    rows.to_parquet(later := tmp_path / "later.parquet")
    options = "--against", finished.path, "--set", "gate.max_drift=0.2", "--set", "data.label_delay=2d"
    dimbal("monitor", finished.path, later, tmp_path / "out", *options, exit_code=5)
    check_layout(page, (tmp_path / "out/report.html").read_text())
    assert "as if its unit had changed" in page.inner_text("#verdict")
    assert page.locator("#against td").count() and page.locator("#drift .chart").count()


def check_layout(page, html):
    page.set_content(html)
    page.emulate_media(media="print")
    assert faults_at(page, A4) == []
    page.emulate_media(media="screen")
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert {width: faults_at(page, width) for width in (390, 660, 1280)} == {390: [], 660: [], 1280: []}


@pytest.mark.parametrize(
    ("style", "fault"),
    [
        ("table { min-width: 900px }", "the page scrolls sideways"),
        ("h2 { width: 20px; overflow: hidden; white-space: nowrap }", "clipped"),
        ("summary { display: none }", "hidden"),
        ("main .tiles dd { width: 20px }", "a number breaks"),
        ("main svg text { font-size: 40px !important }", "overlapped"),
    ],
)
def test_the_check_finds_faults(page, labels, style, fault):
    page.set_content(labels.report().html + f"<style>{style}</style>")
    assert any(found.startswith(fault) for found in faults_at(page, 390))


def test_a_label_does_not_reverse_the_sentence_around_it(page, labels):
    metrics = labels.metrics | {"verdict": f"The class {LONG_FRAUD[:14]} is rare."}
    page.set_content(render_report(metrics, labels.diagnostics, labels.manifest))
    last_letters = """element => [0, 1].map(index => {
        const [range, text] = [new Range(), element.lastChild];
        range.setStart(text, text.length - 4 + index);
        range.setEnd(text, text.length - 3 + index);
        return range.getBoundingClientRect().left;
    })"""
    for sentence in ("header .muted", ".verdict"):
        first, second = page.locator(sentence).evaluate(last_letters)
        assert first < second
    assert LONG_FRAUD in page.inner_text("header")


@needs_poppler
def test_folded_tables_are_printed(page, grid):
    page.set_content(grid.report().html)
    text = subprocess.check_output(["pdftotext", "-", "-"], input=page.pdf(format="A4")).decode()
    assert all(f"C={one['grid']['model']['C']}" in text for one in grid.metrics["candidates"])
    assert "Balanced accuracy" in text


@needs_poppler
def test_poppler_draws_the_commonest_class(page, finished):
    page.set_content(finished.report().html)
    page.locator(".maps").evaluate("maps => document.body.replaceChildren(maps)")
    page.add_style_tag(content=".dots, figcaption { display: none } .maps svg { border: 0 }")
    image = subprocess.check_output(["pdftoppm", "-gray", "-r", "30", "-"], input=page.pdf(format="A4"))
    assert (np.frombuffer(image, np.uint8) < 240).mean() > 0.03
