"""The files in configs/."""

import json
import subprocess

import pytest
from builders import Net
from command_line import run
from ini_fuzzer import network
from tflite_writer import write_tflite

import npuperf
from npuperf.explore.boards.catalogue import shipped_boards
from npuperf.graph import DType
from npuperf.hardware.dump import resolved_values
from npuperf.hardware.ini import DEFAULTS, read_document, shipped_files

FILES = [path for path in shipped_files() if read_document(path).get(DEFAULTS)]
BOARDS = ("alif-ensemble", "himax-we2", "infineon-pse84", "nuvoton-m55m1", "nxp-imx93", "renesas-ra8p1")
ETHOS_SIZES = {"u55": (32, 64, 128, 256), "u65": (256, 512), "u85": (128, 256, 512, 1024, 2048)}


def by_name(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


@by_name(FILES)
def test_a_file_needs_no_flags_and_all_its_npus_and_systems_estimate(path):
    document, graph = read_document(path), network()
    assert "choose one" not in " ".join(npuperf.load_config(path.name).notes)
    choices = [{"accelerator_config": name} for name in document.names("Accelerator")]
    choices += [{"system_config": name} for name in document.names("System_Config")]
    assert all(npuperf.estimate(graph, npuperf.load_config(path.name, **one)).inference_time for one in choices)


@by_name(FILES)
def test_a_printed_config_loads_to_the_same_values(path, tmp_path):
    (tmp_path / "copy.ini").write_text(run("configs", path.name).out, encoding="utf-8")
    assert resolved_values(npuperf.load_config(tmp_path / "copy.ini")) == resolved_values(npuperf.load_config(path))


@pytest.mark.parametrize(("family", "macs"), [(family, one) for family, sizes in ETHOS_SIZES.items() for one in sizes])
def test_each_ethos_u_has_the_macs_in_its_name(family, macs):
    config = npuperf.load_config(f"ethos-{family}.ini", accelerator_config=f"ethos-{family}-{macs}")
    assert config.npu.array.macs == macs


def test_each_board_says_whether_it_was_checked():
    checked = {board: npuperf.load_config(board).validation.board_checked for board in BOARDS}
    assert checked == dict.fromkeys(BOARDS, True)


def test_the_rk3588_is_a_checked_board_that_quantises_a_float_model():
    (board,) = (board for board in shipped_boards() if board.file == "rockchip-rk3588.ini")
    net = Net((1, 16, 16, 64), DType.FLOAT32)
    net.conv(net.input, 32)
    summary = npuperf.estimate(net.graph(), *board.placements).summary
    assert (summary["fits"], summary["runs"], summary["total_npu_encoded_weights"]) == (True, True, 64 * 32)
    assert board.placements[0].is_validated and board.placements[0].host.runtime == "litert"


def test_the_listing_names_every_file_and_the_schema_has_the_keys():
    listing = run("configs").out.splitlines()
    assert all(path.name in listing for path in shipped_files())
    assert "read_latency" in json.loads(run("configs", "--schema").out)["$defs"]["Memory"]["properties"]


@pytest.mark.vela
@by_name([path for path in FILES if path.stem.startswith(("ethos", *BOARDS))])
@pytest.mark.parametrize("is_resolved", [False, True])
def test_our_files_work_in_vela(path, is_resolved, tmp_path):
    config = npuperf.load_config(path)
    (copy := tmp_path / "ours.ini").write_text(run("configs", path).out if is_resolved else path.read_text())
    keys = ("accelerator_config", "system_config", "memory_mode")
    flags = [f"--{key.replace('_', '-')}={config.value(key)}" for key in keys]
    model = write_tflite(network(), tmp_path / "net.tflite")
    done = subprocess.run(["vela", model, "--config", copy, *flags], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Accelerator clock {config.system.core_clock_hz / 1e6:.0f} MHz" in " ".join(done.stdout.split())
