"""Node data for Model Explorer. The tests marked `explorer` put it before the real viewer."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from builders import Net
from command_line import run
from tflite_writer import write_tflite

from npuperf.graph import DType

KINDS = ("time", "sram", "placement")
# The viewer's server, on loopback, without its check for a newer release.
SERVER = """
import sys
from model_explorer import cmdline, server
server._check_new_version = lambda *_: {}
sys.exit(cmdline.main())
"""


def network(last_name="floats"):
    net = Net((1, 32, 32, 8))
    gate = net.op("LOGISTIC", [net.conv(net.input, 32, 3, name="stem")], name="gate")
    flat = net.reshape(net.pool(gate), (1, 16 * 16 * 32))
    net.op("DEQUANTIZE", [net.op("SOFTMAX", [flat], name="soft#1", beta=1.0)], dtype=DType.FLOAT32, name=last_name)
    return net.graph()


@pytest.fixture
def folder(tmp_path):
    model = write_tflite(network(), tmp_path / "net.tflite")
    assert run("estimate", model, "--config", "ethos-u55.ini", "--model-explorer", "--output-dir", tmp_path).status == 0
    return tmp_path


def values(folder, kind):
    results = json.loads((folder / f"net_nodes_{kind}.json").read_text(encoding="utf-8"))["results"]
    return {name: result["value"] for name, result in results.items()}


def test_every_operator_has_its_passes_time_and_the_times_add_up(folder):
    times, passes = values(folder, "time"), pd.read_csv(folder / "net_per_pass.csv")
    assert list(times) == [operator.name for operator in network().operators]
    assert sum(times.values()) == pytest.approx(1e6 * passes["time"].sum(), abs=0.05)
    assert times["soft#1"] == pytest.approx(1e6 * passes["time"][passes["operators"] == "SOFTMAX"].sum(), abs=0.01)


def test_a_fused_operator_is_where_its_layer_is(folder):
    times, sram, places = (values(folder, kind) for kind in KINDS)
    assert (times["gate"], sram["gate"]) == (0, sram["stem"])
    assert list(places.values()) == ["NPU", "NPU", "NPU", "no pass", "NPU", "CPU"]


def test_a_file_whose_nodes_cannot_be_told_apart_is_refused(tmp_path):
    model = write_tflite(network(last_name="stem"), tmp_path / "net.tflite")
    done = run("estimate", model, "--model-explorer", "--output-dir", tmp_path / "out")
    assert done.status == 2 and "not unique" in done.err and not (tmp_path / "out").exists()


def test_only_a_tflite_file_will_do(tmp_path):
    done = run("estimate", "--model-explorer", "--output-dir", tmp_path)
    assert done.status == 2 and "source .tflite file" in done.err


@pytest.mark.explorer
def test_the_viewer_shows_the_figures_of_every_operator(folder):
    import portpicker
    from playwright.sync_api import expect, sync_playwright

    files = ",".join(str(folder / f"net_nodes_{kind}.json") for kind in KINDS)
    flags = ["--host=127.0.0.1", f"--port={portpicker.pick_unused_port()}", "--no_open_in_browser"]
    command = [sys.executable, "-u", "-c", SERVER, folder / "net.tflite", f"--node_data_paths={files}", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            address = next(line for line in server.stdout if line.startswith("http://127.0.0.1")).strip()
            quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
            page.route(lambda url: not url.startswith(("http://127.0.0.1", "blob:")), lambda route: route.abort())
            page.goto(address)
            panel = page.locator("node-data-provider-summary-panel")
            expect(panel).to_contain_text("Placement", timeout=60_000)
            times, sram, places = (values(folder, kind) for kind in KINDS)
            for operator in network().operators:
                name = operator.name
                cells = f"{times[name]:g} {f'{sram[name]:g}' if name in sram else '-'} {places[name]}"
                expect(panel.get_by_role("row", name=f"{operator.kind.lower()} {cells}").last).to_be_visible()
        finally:
            server.kill()
