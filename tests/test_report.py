"""The report in a real browser, and the exports."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import VICTIM, review, write_rows

MARKUP = '</script><img src=x onerror="window.broken=1"> a good thing'


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium or Chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser):
    page, noise = browser.new_page(), []
    page.on("pageerror", lambda error: noise.append(error))
    page.on("request", lambda request: request.url.endswith("report.html") or noise.append(request.url))
    yield lambda path: page.goto(Path(path).resolve().as_uri()) and page
    page.close()
    assert noise == []


def test_rows_can_be_read_searched_and_filtered(cli, show):
    data = write_rows("rows.csv", [(MARKUP, 1), ("a good thing", 0), *map(review, range(10))])
    cli("run", "--data", data, "--victim", VICTIM, "--attack", "homoglyph", "--out", "out")
    page = show("out/report.html")
    rows = page.locator("#rows tbody tr")
    expect(page.locator("h1")).to_contain_text("11 of 11")
    expect(rows.first).to_contain_text(MARKUP)
    expect(rows.first).to_contain_text("U+03BF GREEK SMALL LETTER OMICRON")
    assert page.evaluate("window.broken") is None and page.locator("img").count() == 0
    page.fill("#search", "AWFUL")
    expect(rows).to_have_count(2)
    page.fill("#search", "")
    page.select_option("#filter", "skipped")
    expect(rows).to_have_count(1)


def test_arms_stand_side_by_side_and_few_rows_are_drawn_at_once(cli, show):
    data = write_rows("rows.csv", map(review, range(600)))
    defences = ("--defence", "none", "--defence", "confusables")
    cli("run", "--data", data, "--victim", VICTIM, "--attack", "homoglyph", *defences, "--out", "out")
    page = show("out/report.html")
    expect(page.locator("#rows thead th")).to_have_text(["Row", "Original", "undefended", "confusables"])
    expect(page.get_by_text("Accuracy lost to the defence")).to_be_visible()
    drawn = page.locator("#rows tbody tr").count()
    page.click("#next")
    assert 0 < drawn <= 100 and page.locator("#rows tbody tr").first.inner_text().startswith(str(drawn))


def test_a_formula_stays_text_in_the_csv_export(cli):
    data = write_rows("rows.csv", [(f"{sign}SUM(1) good thing", 1) for sign in "=+-@"])
    cli("run", "--data", data, "--victim", VICTIM, "--attack", "hg1", "--out", "out")
    with Path(cli("report", "out", "--format", "csv").out.strip()).open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 4 and {row[name][0] for row in rows for name in ("text", "adversarial_text")} == {"'"}


def test_the_training_export_has_the_right_labels(cli):
    data = write_rows("rows.csv", [("a good thing", 1), ("a nice thing", 0)])
    cli("run", "--data", data, "--victim", VICTIM, "--attack", "hg1", "--select", "all", "--out", "out")
    lines = Path(cli("report", "out", "--format", "training").out.strip()).read_text().splitlines()
    assert [(row["label"], row["text"].isascii()) for row in map(json.loads, lines)] == [
        ("1", False),
        ("0", False),
    ]
