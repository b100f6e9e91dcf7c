"""The pages of real runs in headless Chromium, against their CSV files.

Every test also fails on a console error, a dialog or a network request.
"""

import io
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from command_line import run
from report_cases import FORMULA, MARKUP, five_passes, hostile, many_passes, unrolled
from tflite_writer import write_tflite

pytestmark = pytest.mark.browser
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
VARIED = ["accelerator_config", "arena_cache_size", "Dram_bandwidth"]
SWEEP = (
    "sweep five.tflite deep.tflite --config ethos-u85.ini --set core_clock=800MHz --jobs 1 --html"
    " --vary accelerator_config=ethos-u85-128,ethos-u85-256,ethos-u85-1024"
    " --vary arena_cache_size=128KiB,256KiB --vary Dram_bandwidth=1GB/s:8GB/s:x2"
)
COMMANDS = {
    "five": "estimate five.tflite --arena-cache-size 4KiB",
    "deep": "estimate deep.tflite --config ethos-u85.ini",
    "paged": "estimate paged.tflite",
    "hostile": "estimate hostile.tflite",
    "cpu": "estimate cpu.tflite --cpu-only",
    "mcu": "estimate mcu.tflite --config stm32-mcu.ini --rate 10Hz --battery 2Wh",
    "board": "estimate board.tflite --config himax-we2.ini --rate 10Hz --battery 2Wh",
    "unrolled": "estimate unrolled.tflite --cpu-only",
    "streamed": "estimate streamed.tflite --config stm32n6.ini",
    "cached": "estimate cached.tflite --config coral-edge-tpu.ini",
    "sweep": f"{SWEEP} --require area<=0.7 --output sweep.csv",
    "widest": f"{SWEEP} --vary Dram_read_latency=100,400 --vary Dram_write_latency=100,400 --output widest.csv"
    " --require area<=0.7 --require inferences_per_second>=1 --require sram_memory_used<=1KiB",
    "mix": "sweep five.tflite deep.tflite --config ethos-u85.ini --jobs 1 --html --output mix.csv"
    " --vary macs=128,256 --rate five=50Hz --rate deep=10Hz --require deep:inference_time<=20ms"
    " --pareto area_mac,average_power",
    "hopeless": f"{SWEEP} --require area<=0.001 --output hopeless.csv",
    "large": "sweep five.tflite --html --output large.csv"
    " --vary core_clock=0:999MHz:1MHz --vary Sram_read_latency=1:100:1",
}
GRAPHS = {"deep": lambda: many_passes(92), "paged": lambda: many_passes(240), "hostile": hostile, "unrolled": unrolled}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium")
    assert executable, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """Runs a command of COMMANDS in a shared folder, once, and gives what it printed."""
    outputs = {}

    def output_of(name):
        if name not in outputs:
            words = COMMANDS[name].split()
            for model in (Path(word) for word in words if word.endswith(".tflite")):
                write_tflite(GRAPHS.get(model.stem, five_passes)(), model)
            outputs[name] = run(*words, *["--html", "--output-dir=."] * (words[0] == "estimate")).out
        return outputs[name]

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("pages"))
        yield output_of


@pytest.fixture
def opened(browser, printed):
    page, problems = browser.new_page(has_touch=True), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(Path.cwd().as_uri()) or problems.append(request.url))

    def open_page(name, width=1360):
        printed(name)
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(Path(f"{name}.html").resolve().as_uri())
        page.wait_for_selector(".tabulator-row")
        return page

    yield open_page
    page.close()
    assert problems == []


def shown(page, section):
    """A table as it is displayed."""
    cells = (
        "rows => rows.map(row => [...row.querySelectorAll('th, td, .tabulator-cell')].map(cell => cell.textContent))"
    )
    header, *rows = page.locator(f"{section} :is(tr, .tabulator-row)").evaluate_all(cells)
    if titles := page.locator(f"{section} .tabulator-col-title").all_text_contents():
        header, rows = titles, [header, *rows]
    return pd.DataFrame(rows, columns=header)


def filter_by(page, title, typed):
    """Enter applies a filter at once."""
    box = page.get_by_label(f"Filter {title}", exact=True)
    box.fill(typed)
    box.press("Enter")


def wait_for_rows(page, count):
    page.wait_for_selector(f".count:text-matches('^{count:,} of')")


def layout_of(page, chart, path):
    return page.evaluate(f"document.getElementById('{chart}').layout.{path}")


def numbers(cells):
    return [float(cell.replace(",", "")) for cell in cells]


def displayed(values):
    """To the four digits that a table shows."""
    return pytest.approx(list(values), rel=6e-4)


def sort_by(page, section, title):
    page.locator(section).get_by_role("button", name=title, exact=True).click()


def point_at(page, mark):
    target = page.locator(mark).first
    target.scroll_into_view_if_needed()
    target.hover(force=True)
    return page.locator(".hovertext").first.text_content()


def click_on(page, mark):
    text = point_at(page, mark)
    page.mouse.down()
    page.mouse.up()
    return text


def trace_of(page, name):
    return page.evaluate("name => document.getElementById('pareto').data.find(one => one.name === name)", name)


def test_the_pass_table_shows_the_csv(opened):
    table, rows = shown(opened("five"), "#passes"), pd.read_csv("five_per_pass.csv")
    assert numbers(table["#"]) == rows["pass_index"].tolist() == [0, 1, 2, 3, 4]
    assert (table["Name"].tolist(), table["Bound by"].tolist()) == (rows["name"].tolist(), rows["bound"].tolist())
    assert numbers(table["Time (µs)"]) == displayed(rows["time"] * 1e6)
    assert numbers(table["SRAM (KiB)"]) == displayed(rows["sram_used"] / 1024)
    assert numbers(table["Util. (%)"]) == displayed(rows["mac_utilisation"] * 100)
    assert numbers(table["MACs"]) == [0, 32 * 32 * 33 * 27, 16 * 16 * 33 * 9, 16 * 16 * 64 * 33, 0]


def test_the_verdict_the_peak_and_the_passes_over_the_budget_can_be_read(opened):
    page, rows = opened("five"), pd.read_csv("five_per_pass.csv")
    summary = pd.read_csv("five_summary.csv").iloc[0]
    assert f"Misses by {summary['misses_by_bytes'] / 1024:,.2f} KiB" in page.inner_text("#verdict")
    assert (rows["sram_used"] > 4096).all() and page.inner_text("#over-budget").endswith("4.00 KiB: 0 to 4.")
    sizes = [size.split() for size in shown(page, "#peak-tensors")["Size"]]
    held = sum(float(number) * (1024 if unit == "KiB" else 1) for number, unit in sizes)
    assert held == pytest.approx(rows["sram_used"].max(), rel=1e-3)
    flash = shown(page, "#traffic-totals").set_index("Memory").loc["Off-chip Flash"]
    assert flash["Traffic"] == f"{summary['off_chip_flash_total_bytes'] / 1e6:.3f} MB"
    # 500 MHz x 8 bytes x a clock scale of 0.125.
    assert flash["Peak"] == "0.5 GB/s"


def test_passes_are_sorted_by_value_filtered_and_paged(opened):
    page = opened("paged")
    sort_by(page, "#passes", "#")
    sort_by(page, "#passes", "#")
    page.click("#passes >> text=Next")
    assert numbers(shown(page, "#passes")["#"]) == list(range(139, 39, -1))
    filter_by(page, "Operators", "depthwise")
    filter_by(page, "#", ">1 <12")
    wait_for_rows(page, 2)
    assert numbers(shown(page, "#passes")["#"]) == [9, 5]


def test_filters_read_limits_with_units_and_say_what_they_cannot_read(opened):
    page, times = opened("five"), pd.read_csv("five_per_pass.csv")["time"].sort_values(ignore_index=True) * 1e6
    assert times.is_unique
    second, between = f"{times[1]:.4g}", (times[2] + times[3]) / 2
    for typed, count in {f">{between}": 2, f"<= {between / 1e3} ms": 3, f">= {second} us": 4, f"{second}µs": 1}.items():
        filter_by(page, "Time (µs)", typed)
        wait_for_rows(page, count)
    filter_by(page, "Time (µs)", "5 KiB")
    wait_for_rows(page, 5)
    assert '"5 KiB" is no filter for Time' in page.inner_text(".problem")
    filter_by(page, "On", "cpu")
    wait_for_rows(page, 1)
    assert shown(page, "#passes")["Name"].tolist() == ["quantise"]


def test_a_cell_with_many_shapes_leaves_the_table_on_the_screen(opened):
    page = opened("unrolled")
    assert shown(page, "#passes")["Output"].str.endswith("(49 times)").any()
    assert page.locator(".tabulator-tableholder").evaluate("one => one.scrollWidth <= one.clientWidth")


def test_arrow_up_keeps_the_row_in_view(opened):
    page = opened("deep")
    page.locator(".tabulator-row").nth(40).focus()
    for _ in range(30):
        page.keyboard.press("ArrowUp")
    assert page.evaluate("document.activeElement.firstChild.textContent") == "10"
    assert page.evaluate("""() => {
        const { left, top } = document.activeElement.getBoundingClientRect();
        return document.activeElement.contains(document.elementFromPoint(left + 5, top + 3));
    }""")


@pytest.mark.parametrize(("name", "chart"), [("five", "timeline"), ("sweep", "pareto")])
def test_a_choice_keeps_the_zoom_and_the_legend_and_can_be_cleared(opened, name, chart):
    page = opened(name)
    page.locator(f"#{chart} .legendtoggle").first.click()
    is_hidden = f"document.getElementById('{chart}').data.some(trace => trace.visible === 'legendonly')"
    page.wait_for_function(f"() => {is_hidden}")
    low, high = layout_of(page, chart, "xaxis.range")
    zoomed = [low, low + 0.99 * (high - low)]
    page.evaluate(f"zoomed => {{ Plotly.relayout('{chart}', {{ 'xaxis.range': zoomed }}) }}", zoomed)
    page.locator(".tabulator-row").first.click()
    assert page.is_visible("#choice") and page.locator(".chosen").count()
    assert layout_of(page, chart, "xaxis.range") == pytest.approx(zoomed) and page.evaluate(is_hidden)
    page.click("#clear")
    assert page.is_hidden("#choice") and not page.locator(".chosen").count()


@pytest.mark.parametrize(("name", "chart"), [("five", "timeline"), ("sweep", "pareto")])
def test_a_swipe_on_a_chart_scrolls_the_page_and_a_tap_chooses(opened, name, chart):
    page = opened(name, width=390)
    mark = page.locator(f"#{chart} .subplot").last.locator(".point").first
    mark.evaluate("one => one.scrollIntoView({ block: 'center' })")
    mark.tap(force=True)
    page.wait_for_selector("#choice")
    box, top = page.locator(f"#{chart} .nsewdrag").first.bounding_box(), page.evaluate("scrollY")
    view, screen = layout_of(page, chart, "xaxis.range"), page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 8]):
        point = {"x": box["x"] + 40 + 4 * step, "y": box["y"] + box["height"] - 5 - 20 * step}
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function(f"() => scrollY > {top + 50}")
    assert layout_of(page, chart, "xaxis.range") == view


def test_a_cpu_operator_has_its_share_and_leads_to_its_pass(opened):
    page, times = opened("five"), pd.read_csv("five_summary.csv").iloc[0]
    share = f"{times['cpu_time'] / times['inference_time']:.1%}"
    assert shown(page, "#fallbacks")["Share"].tolist() == [share] and share in page.inner_text("#fallbacks .total")
    page.click("#fallbacks button")
    assert page.inner_text("#passes .chosen .name") == "quantise"


def test_a_board_has_its_name_and_its_battery_life(opened):
    page = opened("board")
    assert "Himax WE2" in page.inner_text("#hardware") and "My_" not in page.inner_text("#hardware")
    hours = 2 / pd.read_csv("board_summary.csv")["average_power"][0]
    assert f"The battery lasts {hours:.1f} hours" in page.inner_text("#power")


def test_a_bar_and_its_row_lead_to_each_other(opened):
    page = opened("five")
    assert "0: quantise" in click_on(page, "#timeline .subplot >> nth=-1 >> .point")
    assert page.inner_text("#choice b") == "Pass 0: quantise"
    page.click("#show-row")
    page.wait_for_function("() => document.activeElement.querySelector('.name')?.textContent === 'quantise'")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert page.inner_text("#choice b") == "Pass 1: stem" and page.inner_text("#passes .chosen .name") == "stem"
    marked = "timeline.data.flatMap(trace => (trace.selectedpoints ?? []).map(at => trace.customdata[at]))"
    assert set(page.evaluate(marked.replace("timeline", "document.getElementById('timeline')"))) == {1}


def test_markup_in_names_stays_text(opened):
    page = opened("hostile")
    assert MARKUP in click_on(page, "#timeline .subplot >> nth=-1 >> .point")
    assert shown(page, "#fallbacks")["Name"].tolist() == [MARKUP]
    assert shown(page, "#passes")["Name"][1] == FORMULA
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("name", ["cpu", "mcu", "streamed", "cached"])
def test_no_chart_is_empty_without_an_npu_or_on_another_kind(opened, name):
    page = opened(name)
    marks = page.locator(".js-plotly-plot").evaluate_all("all => all.map(one => one.querySelectorAll('.point').length)")
    assert marks and all(marks)
    assert page.locator("#roofline").count() == (name in ("streamed", "cached"))
    foreign = {"mcu": r"\bNPU\b|fallback|utilisation|Util\.|<code>", "streamed": "[Cc]ascade"}
    assert not re.findall(foreign.get(name, "[Cc]ascade"), page.inner_text("main"))
    assert shown(page, "#passes")["Bound by"].tolist() == pd.read_csv(f"{name}_per_pass.csv")["bound"].tolist()


def test_the_sweep_table_shows_the_csv(opened):
    table, rows = shown(opened("sweep"), "#points"), pd.read_csv("sweep.csv")
    table["arena_cache_size"] = numbers(table["arena_cache_size (KiB)"])
    table["Dram_bandwidth"] = [rate * 1e9 for rate in numbers(table["Dram_bandwidth (GB/s)"])]
    both = table.merge(rows, on=[*VARIED, "network"], validate="1:1")
    assert len(both) == len(rows) == 3 * 2 * 4 * 2 and set(both["arena_cache_size"]) == {128, 256}
    assert numbers(both["inference_time (µs)"]) == displayed(both["inference_time"] * 1e6)
    assert numbers(both["area (mm²)"]) == displayed(both["area"])
    assert numbers(both["energy (µJ)"]) == displayed(both["energy"] * 1e6)
    assert (both["status"] != "infeasible").tolist() == both["meets_requirements"].tolist()


def test_the_headline_is_the_terminals(opened, printed):
    page, text = opened("sweep"), printed("sweep")
    header, *lines = text.split("Best point, by inference_time:\n")[1].split("\n\n")[0].splitlines()
    best = shown(page, "#best").replace({"µs": "us", "²": "2"}, regex=True)
    assert [list(best), *best.to_numpy().tolist()] == [re.split(r" {2,}", line.strip()) for line in (header, *lines)]
    worst = pd.read_csv("sweep.csv").groupby(VARIED)[["inference_time", "area"]].max()
    feasible = worst[worst["area"] <= 0.7]
    assert 0 < len(feasible) < 24 and page.inner_text("#feasible .figure") == f"{len(feasible)} of 24"
    assert trace_of(page, "Best")["y"] == displayed([feasible["inference_time"].min() * 1e6])
    assert min(trace_of(page, "Infeasible")["x"]) > 0.7
    assert page.inner_text("#front-count .figure") == re.search(r"of (\d+) points\)", text)[1]
    assert "area<=0.7" in page.inner_text("#feasible")
    assert "ethos-u85.ini --set core_clock=800MHz" in page.inner_text("#bases")


def test_no_design_is_named_when_none_is_feasible(opened):
    page = opened("hopeless")
    assert "No design is feasible" in page.inner_text("#best") and page.locator("#best table").count() == 0
    assert set(shown(page, "#points")["status"]) == {"infeasible"} and trace_of(page, "Best")["x"] == []


def test_designs_are_filtered_by_number_and_network_and_chosen_by_a_click(opened):
    page, rows = opened("sweep"), pd.read_csv("sweep.csv")
    page.get_by_label("Filter status").select_option("Feasible")
    wait_for_rows(page, rows["meets_requirements"].sum())
    assert shown(page, "#points")["status"].tolist()[:3] == ["best", "best", "front"]
    page.get_by_label("Filter status").select_option("Not feasible")
    filter_by(page, "arena_cache_size (KiB)", "128KiB")
    filter_by(page, "network", "deep")
    wait_for_rows(page, len(rows.query("arena_cache_size == 128 and network == 'deep' and not meets_requirements")))
    click_on(page, "#pareto .trace >> nth=-1 >> .point")
    assert "(best)" in page.inner_text("#choice")
    page.click("#show-row")
    wait_for_rows(page, 48)
    assert page.inner_text("#points .chosen .accelerator_config") == shown(page, "#best")["accelerator_config"][0]


def test_the_worst_network_is_the_slowest_where_more_is_better(opened):
    page, rows = opened("sweep"), pd.read_csv("sweep.csv")
    page.select_option("#up", "mac_utilisation")
    worst = rows.groupby(VARIED)["mac_utilisation"].min() * 100
    drawn = page.evaluate("document.getElementById('pareto').data.flatMap(trace => trace.y)")
    assert drawn and all(any(one == pytest.approx(value) for value in worst) for one in drawn)


def test_a_mix_has_a_row_for_each_design(opened):
    table, rows = shown(opened("mix"), "#points").sort_values("macs"), pd.read_csv("mix.csv")
    assert numbers(table["macs"]) == [128, 256] and "network" not in table
    assert numbers(table["deep:inference_time (µs)"]) == displayed(rows["deep:inference_time"] * 1e6)
    assert numbers(table["largest:area_mac (mm²)"]) == displayed(rows["largest:area_mac"])


def test_the_widest_table_prints_within_the_sheet_with_reasons_that_can_be_read(opened):
    page = opened("widest", width=718)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".tabulator-print-table th").count() >= 16
    assert page.locator("table.tabulator-print-table").bounding_box()["width"] <= 718
    assert page.locator(".tabulator-print-table td.reason").first.bounding_box()["width"] > 90


def test_a_sweep_of_100000_points_stays_usable(opened):
    page = opened("large")
    assert page.inner_text("#feasible .figure") == "99,900 of 100,000"
    assert page.locator("#pareto .point").count() < 12_000
    page.get_by_label("Filter status").select_option("Invalid")
    wait_for_rows(page, 100)
    assert "fits" not in shown(page, "#points")


@pytest.mark.parametrize("name", ["five", "sweep"])
def test_tab_reaches_every_control_in_turn(opened, name):
    page = opened(name)
    controls = page.locator("nav a, main :is(select, input, summary, button, [tabindex='0'])").locator("visible=true")
    count = controls.evaluate_all(
        "all => all.filter(one => !one.closest('.modebar')).map((one, at) => one.dataset.stop = at).length"
    )
    stops = []
    while len(stops) < 3 * count and str(count - 1) not in stops:
        page.keyboard.press("Tab")
        stops.append(page.evaluate("document.activeElement.dataset.stop"))
    assert count > 15 and list(filter(None, stops)) == list(map(str, range(count)))


@pytest.mark.parametrize(("name", "words", "rows"), [("paged", ["NPU"], 240), ("sweep", ["five", "deep"], 48)])
def test_printing_gives_every_row_and_whole_charts(opened, name, words, rows):
    from pypdf import PdfReader

    page = opened(name)
    widest = "Math.max(...[...document.querySelectorAll('.main-svg')].map(one => one.getAttribute('width')))"
    page.evaluate(f"addEventListener('beforeprint', () => window.widest = {widest})")
    document = PdfReader(io.BytesIO(page.pdf(format="A4")))
    before, table = "".join(one.extract_text() for one in document.pages).split(f"{rows} of {rows} rows")
    assert sum(len(re.findall(rf"\b{word}\b", table)) for word in words) == rows
    # A4 less margins of a centimetre is 718 pixels. The last tick of a cropped axis would be missing.
    assert page.evaluate("window.widest") <= 718 and ("Time (" in before or "area (mm²)" in before)
    page.wait_for_function(f"() => {widest} > 1000")


@pytest.mark.parametrize(
    ("name", "control", "value", "chart"),
    [("deep", "#arena-area", "arena_dram", "#arena"), ("sweep", "#up", "energy", "#pareto")],
)
def test_after_back_the_controls_and_the_charts_agree(opened, name, control, value, chart):
    page = opened(name)
    page.select_option(control, value)
    assert value.removeprefix("arena_") in page.text_content(f"{chart} .ytitle").lower()
    page.goto("about:blank")
    page.go_back()
    assert page.input_value(control).removeprefix("arena_") in page.text_content(f"{chart} .ytitle").lower()


@pytest.mark.parametrize("name", ["five", "sweep"])
def test_on_a_phone_in_the_dark_nothing_is_cut_off_or_white(opened, name):
    page = opened(name, width=390)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    cut_off = """texts => texts.filter(text => {
        const [own, chart] = [text, text.closest('.js-plotly-plot')].map(one => one.getBoundingClientRect());
        return own.width && (own.left < chart.left - 1 || own.right > chart.right + 1);
    }).map(text => text.textContent)"""
    assert page.locator(".js-plotly-plot text").evaluate_all(cut_off) == []
    colours = "one => ['backgroundColor', 'color'].map(name => Number(getComputedStyle(one)[name].match(/\\d+/)[0]))"
    ground, ink = page.locator("section").first.evaluate(colours)
    assert ground < 64 and ink > 192
