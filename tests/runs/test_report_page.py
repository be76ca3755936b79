"""The report, in headless Chromium."""

import shutil
from contextlib import suppress

import pytest
from harness import COMMAND, run
from rows import SELF_REPORTED, measured, row, write_run

from kernelbench_amd.runs.run_plan import write_source

# Only `make test-browser` installs it, and every run collects this file.
with suppress(ImportError):
    from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.browser
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
SCRIPT = "</script><img src=x onerror=alert(1)><a href='x'><!--<script>"
NAME = "<a href='x'>y<b>"
WORK = {"flops": 10**9, "bytes": 10**8, "bound": "memory", "floor_ms": 0.1}


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert path, f"These tests need one of {', '.join(BROWSERS)} on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser, tmp_path):
    """No page may report an error, open a dialog or ask for anything."""
    problems = []

    def open_report(runs, **context):
        folders = [write_run(tmp_path / name, results) for name, results in runs.items()]
        outcome = run([*COMMAND, "report", *folders], tmp_path)
        assert outcome.returncode == 0, outcome.stdout
        page = browser.new_page(offline=True, **context)
        for event in ("pageerror", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.on("console", lambda said: said.type == "error" and problems.append(said.text))
        page.on("request", lambda to: to.url.endswith("report.html") or problems.append(to.url))
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_selector("body[data-charts=drawn]")
        return page

    yield open_report
    assert problems == []


def two_runs():
    return {
        "fast": [row(2, 3.0, roofline=WORK), row(10, 1.5, roofline=WORK), row("l2/1_T", "missing")],
        "slow": [row(2, 0.5, roofline=WORK), row(10, "shortcut"), row("l2/1_T", 0.9)],
    }


def column(page, name):
    return page.locator(f"#items td.{name}")


def test_the_charts_show_the_runs_numbers(opened):
    page = opened(two_runs())

    def traces(chart):
        found = page.eval_on_selector(f"[data-chart={chart}] .area", "area => area.data")
        return {trace["name"]: list(zip(trace["x"], trace["y"], strict=True)) for trace in found}

    fast = dict(traces("curves")["fast"])
    assert [fast[p] for p in (0, 1, 1.5, 3)] == pytest.approx([2 / 3, 2 / 3, 1 / 3, 0], abs=1e-5)
    assert traces("roofline")["slow"] == [(10, 0.25)]
    assert traces("roofline")["the card's limit"][0] == (5, 5)
    assert [share for share, _ in traces("statuses")["shortcut"]] == [0, 0, 0, 0.5]


def test_the_tables_sort_and_filter(opened):
    page = opened(two_runs())
    first_place = page.locator(".ranking tbody tr:visible").first
    expect(first_place).to_contain_text("fast")
    page.get_by_role("button", name="l2", exact=True).click()
    expect(first_place).to_contain_text("slow")

    expect(column(page, "task")).to_have_text(
        ["l2/1_T", *["level1/2_Task"] * 2, *["level1/10_Task"] * 2]
    )
    for order in (
        ["3.00x", "1.50x", "0.90x", "0.50x", ""],
        ["0.50x", "0.90x", "1.50x", "3.00x", ""],
    ):
        page.get_by_role("button", name="speedup").click()
        expect(column(page, "speedup")).to_have_text(order)
    page.select_option("#run", label="slow")
    page.fill("#search", "LEVEL1 because")
    expect(column(page, "status")).to_have_text(["shortcut"])
    page.select_option("#status", label="passed")
    expect(page.locator("#count")).to_have_text("Nothing matches.")


def test_items_show_their_own_share_and_how_they_were_measured(opened):
    ways = [measured(0.09), SELF_REPORTED, measured(0.1, "outside"), measured(0)]
    page = opened({"a": [row(n, 2.0, measurement=way) for n, way in enumerate(ways)]})
    expect(page.locator(".ranking tbody tr:visible").first).to_contain_text("a (self-reported)")
    page.get_by_role("button", name="own share").click()
    expect(column(page, "own_share")).to_have_text(["10.0%", "9.0%", "0.0%", ""])
    expect(column(page, "measured_by")).to_have_text(
        ["outside", "replay", "replay", "self-reported"]
    )
    page.fill("#search", "outside")
    column(page, "task").click()
    expect(page.locator("#details")).to_contain_text("10.0% of the device's time")


def test_whatever_a_submission_says_stays_text(opened, tmp_path):
    (tmp_path / NAME).mkdir()
    write_source(tmp_path / NAME, "ab", {"k.py": f"first\n{SCRIPT}"})
    texts = {"reason": f"k.py:2: {SCRIPT}", "log": "\x1b[31m", "submission": SCRIPT}
    texts |= {"findings": [{"kind": SCRIPT, "message": SCRIPT}], "submission_digest": "ab"}
    results = [row(1, "compile_error", **texts), row(f"{NAME}/{SCRIPT}", 2.0, roofline=WORK)]
    page = opened({NAME: results})
    column(page, "task").last.click()
    expect(page.locator("#details .marked")).to_have_text(SCRIPT)
    sections = page.locator("#details pre").all_text_contents()
    assert {f"k.py:2: {SCRIPT}", "\\x1b[31m", f"{SCRIPT}: {SCRIPT}"} <= set(sections)
    expect(page.locator(".legendtext").first).to_have_text(NAME)
    assert page.locator("img, main a, dialog a, b").count() == 0


def test_it_fits_a_phone_and_follows_the_colour_scheme(opened):
    page = opened(two_runs(), viewport={"width": 360, "height": 740}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for scheme, ink in (("dark", "rgb(228, 231, 236)"), ("light", "rgb(27, 31, 39)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("color", ink)
        expect(page.locator(".legendtext").first).to_have_css("fill", ink)


def test_of_ten_thousand_rows_one_page_is_shown_and_any_can_be_opened(opened):
    results = [row(n // 40, "incorrect", n, log=f"log {n} " * 40) for n in range(10_000)]
    page = opened({"many": results})
    page.click("#next")
    expect(page.locator("#count")).to_have_text("101 to 200 of 10,000")
    expect(column(page, "task")).to_have_count(100)
    page.fill("#search", "9999.py")
    column(page, "task").click()
    expect(page.locator("#details")).to_contain_text("log 9999")
