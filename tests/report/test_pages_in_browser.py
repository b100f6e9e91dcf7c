"""The pages in headless Chromium. Every test also fails on a console error, a dialog or a network request."""

import shutil

import numpy as np
import pandas as pd
import pytest
from report_cases import FORMULA, MARKUP, five_passes, hostile, many_passes

import npuperf
from npuperf.report.estimate_page import estimate_html
from npuperf.report.sweep_page import sweep_html

pytestmark = pytest.mark.browser
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium")
    assert executable, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


@pytest.fixture
def opened(browser, tmp_path):
    page, path, problems = browser.new_page(viewport={"width": 1360, "height": 900}), tmp_path / "page.html", []
    page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url != path.as_uri() and problems.append(request.url))

    def open_page(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri(), timeout=120_000)
        return page

    yield open_page
    page.close()
    assert problems == []


def report(graph, file="ethos-u55.ini", cpu_only=False, **settings):
    result = npuperf.estimate(graph, npuperf.load_config(file, **settings), cpu_only=cpu_only)
    return estimate_html(result, npuperf.advise(result))


def column(page, section, title):
    index = page.locator(f"{section} th").all_text_contents().index(title)
    return page.locator(f"{section} tbody td:nth-child({index + 1})").all_text_contents()


def sort_by(page, section, title):
    page.locator(f"{section} th").get_by_text(title, exact=True).click()


def hover_text(page, chart, mark):
    target = page.locator(f"{chart} {mark}").first
    target.scroll_into_view_if_needed()
    target.hover(force=True)
    return page.locator(f"{chart} .hovertext").first.text_content()


def test_the_verdict_comes_first_and_every_chart_is_drawn(opened):
    page = opened(report(five_passes(), arena_cache_size="4KiB"))
    assert page.locator("#verdict h3").all_text_contents() == [
        "Inference time",
        "Memory",
        "Main bottleneck",
        "Expected error",
    ]
    assert "Misses by" in page.locator("#verdict").inner_text()
    assert page.locator("#roofline .point").count() == 4
    assert "peak" in page.locator("#arena").text_content()
    assert "cascade 1" in page.locator("#arena").text_content()
    for lane in ("MAC array", "SRAM", "Off-chip Flash", "CPU"):
        assert lane in page.locator("#timeline .cartesianlayer").text_content()
    assert page.locator("#traffic .point").count() == 2 * 5


def test_passes_are_sorted_by_value_and_filtered(opened):
    page = opened(report(five_passes()))
    sort_by(page, "#passes", "MACs")
    macs = [0, 0, 16 * 16 * 33 * 9, 16 * 16 * 64 * 33, 32 * 32 * 33 * 27]
    assert column(page, "#passes", "MACs") == [f"{count:,}" for count in macs]
    sort_by(page, "#passes", "MACs")
    assert column(page, "#passes", "Name")[0] == "stem"
    page.fill("#passes input", "cpu")
    assert column(page, "#passes", "Name") == ["quantise"]


def test_hovering_describes_the_pass_or_tensor(opened):
    page = opened(report(five_passes()))
    assert "0: quantise" in hover_text(page, "#timeline", ".subplot.xy5 .trace >> nth=0 >> .point")
    assert "MAC utilisation" in hover_text(page, "#roofline", ".point")
    assert "passes 0 to" in hover_text(page, "#arena", ".point")


def test_markup_in_names_stays_text(opened):
    page = opened(report(hostile()))
    assert MARKUP in hover_text(page, "#timeline", ".subplot.xy5 .trace >> nth=0 >> .point")
    assert column(page, "#fallbacks", "Name") == [MARKUP]
    assert column(page, "#passes", "Name")[1] == FORMULA
    assert page.locator("img").count() == 0


def test_a_thousand_passes_are_drawn_and_paged(opened):
    page = opened(report(many_passes(1000)))
    assert page.locator("#timeline .subplot.xy .point").count() == 1000
    sort_by(page, "#passes", "#")
    sort_by(page, "#passes", "#")
    page.click("#passes >> text=Next")
    assert column(page, "#passes", "#")[0] == "799"


def test_an_arena_in_dram_can_be_chosen(opened):
    page = opened(report(five_passes(), "ethos-u85.ini"))
    page.select_option("#arena-area", "Dram")
    assert "DRAM address" in page.locator("#arena").text_content()


def test_a_network_without_an_npu_has_a_page(opened):
    assert column(opened(report(five_passes(), cpu_only=True)), "#passes", "On") == ["CPU"] * 5


def test_a_sweep_of_100000_points_stays_usable(opened):
    clock, kib = (grid.ravel() for grid in np.meshgrid(np.arange(1, 1001) * 1e6, np.arange(1, 101)))
    table = pd.DataFrame({"core_clock": clock, "arena_cache_size": kib * 1024, "network": MARKUP})
    table["inference_time"] = np.where(kib > 1, 1e6 / clock + 1 / kib, np.nan)
    table["sram_memory_used"] = np.where(kib > 1, kib, np.nan)
    table["invalid_reason"] = np.where(kib > 1, "", MARKUP)
    objectives, front = ["inference_time", "sram_memory_used"], (clock == 1e9) & (kib > 1)
    page = opened(sweep_html(table, ["core_clock", "arena_cache_size"], objectives, front, MARKUP))

    assert page.locator("#fastest").text_content() == "11 ms"
    assert page.locator("#pareto .trace >> nth=-1 >> .point").count() == 99
    assert page.locator("#pareto .point").count() < 12_000
    assert page.locator("#curves .main-svg .cartesianlayer").count() == 2
    assert "core_clock = 1,000 MHz" in hover_text(page, "#pareto", ".trace >> nth=-1 >> .point >> nth=2")

    page.evaluate("Plotly.relayout('pareto', {'xaxis.range': [9.5, 12.5], 'yaxis.range': [80, 120]}).then(() => {})")
    assert page.locator("#pareto .trace >> nth=-1 >> .point").count() == 3

    sort_by(page, "#points", "inference_time (ms)")
    assert column(page, "#points", "inference_time (ms)")[0] == "11"
    page.fill("#points input[type=search]", "onerror")
    assert page.locator("#points .count").text_content().endswith("of 1,000")
    assert (column(page, "#points", "invalid_reason")[0], page.locator("img").count()) == (MARKUP, 0)
