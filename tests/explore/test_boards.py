"""Choosing a board."""

import csv
import io
import re
from dataclasses import replace

import pytest
from assembler import write_small_network
from builders import Net
from command_line import run
from tflite_writer import write_tflite

import npuperf
from npuperf.explore.boards.catalogue import shipped_boards
from npuperf.text_files import SHIPPED


def wide(side):
    net = Net((1, side, side, 4))
    net.conv(net.input, 28)
    return replace(net.graph(), name="wide")


def by_board(graph, *files, **options):
    return {result.board: result for result in npuperf.boards(graph, files, **options).results}


def test_every_shipped_board_gets_a_row_that_estimate_agrees_with(tmp_path):
    model = write_tflite(wide(32), tmp_path / "wide.tflite")
    rows = list(csv.DictReader(io.StringIO(run("boards", model, "--format", "csv").out)))
    assert sorted(row["board"] for row in rows) == sorted(board.name for board in shipped_boards())
    assert {"himax-we2.ini", "stm32n6.ini", "coral-edge-tpu.ini"} <= {row["config"] for row in rows}
    times = [float(row["inference_time"]) for row in rows]
    assert times == sorted(times)
    for row, time in zip(rows, times, strict=True):
        config = npuperf.load_config(row["config"], system_config=row["system_config"], memory_mode=row["memory_mode"])
        alone = npuperf.estimate(model, config)
        assert alone.inference_time == time
        is_covered = sum(doubt.share.item() for doubt in alone.confidence.doubts) <= 0.25
        assert bool(row["expected_error_percent"]) == (config.is_validated and is_covered)


def test_boards_whose_ranges_overlap_share_their_places(tmp_path):
    """One CPU at three clocks takes 1, 1.25 and 4 times as long, each within 25%: 0.8 to 1.33, 1 to 1.67, 3.2 up."""
    files = []
    for name, clock in (("fast", 400), ("near", 320), ("slow", 100)):
        text = (SHIPPED / "stm32-mcu.ini").read_text().replace("board=Nucleo U575", f"board={name}")
        text = re.sub(r"board=(STM32|Nucleo).*\n", "", text).replace("core_clock=160MHz", f"core_clock={clock}MHz")
        files.append(tmp_path / f"{name}.ini")
        files[-1].write_text(text)
    found = npuperf.boards(wide(16), files, settings={"expected_error_percent": 25}).results
    assert [(one.board, one.places) for one in found] == [("fast", (1, 2)), ("near", (1, 2)), ("slow", (3, 3))]


def test_the_table_of_every_board_fits_one_screen(tmp_path):
    lines = run("boards", write_tflite(wide(32), tmp_path / "wide.tflite")).out.splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 132


def test_a_model_moves_to_external_memory_or_the_board_says_why_not():
    # Input and output take 256 x 256 x (4 + 28) bytes = 2,048 KiB.
    found = by_board(wide(256), "himax-we2.ini", "nuvoton-m55m1.ini", "infineon-pse84.ini")
    assert found["Infineon PSOC Edge E84"].row["memory_mode"] == "Sram_Only"
    assert found["Nuvoton M55M1"].row["memory_mode"] == "External_Arena"
    assert found["Nuvoton M55M1"].fits
    assert found["Himax WE2"].row["fits"] is False
    assert "SRAM needs 2,0" in found["Himax WE2"].reason and "of 1,924.00 KiB" in found["Himax WE2"].reason
    assert list(found)[-1] == "Himax WE2"


def test_models_that_each_fit_may_not_fit_together():
    # 1,152 KiB each, of 1,924.
    models = [wide(192), replace(wide(192), name="twin")]
    assert all(result.fits for result in npuperf.boards(models, ["himax-we2.ini"]).results)
    assert not by_board(models, "himax-we2.ini", together=True)["Himax WE2"].fits
    assert by_board(models, "himax-we2.ini", together=True, arenas="shared")["Himax WE2"].fits


def test_the_application_reserves_nothing_of_an_sram_that_is_the_npus_own():
    found = by_board(wide(8), "nxp-imx93.ini", "himax-we2.ini", settings={"Sram_reserved": "500KiB"})
    assert found["NXP i.MX 93"].row["sram_free_bytes"] == 384 * 1024
    assert found["Himax WE2"].row["sram_free_bytes"] == (1924 - 500) * 1024


def test_the_table_calls_memories_what_they_are_and_columns_keep_velas_names():
    assert "SRAM + MRAM" in run("boards", "--config", "renesas-ra8p1.ini").out
    assert by_board(wide(8), "renesas-ra8p1.ini")["Renesas RA8P1"].row["weights_storage_area"] == "On-chip Flash"


def test_a_board_is_not_called_checked_with_another_npu_than_its_own(tmp_path):
    result = npuperf.estimate(write_small_network(tmp_path / "m.tflite", "u55-64"), "nuvoton-m55m1.ini")
    assert not result.config.is_validated
    assert result.reason == "it is compiled for the ethos-u55-64, and this board has the ethos-u55-256"


def test_boards_of_one_name_are_told_apart_by_their_files(tmp_path):
    (copy := tmp_path / "mine.ini").write_text((SHIPPED / "himax-we2.ini").read_text())
    assert set(by_board(wide(8), "himax-we2.ini", copy)) == {"Himax WE2 (himax-we2.ini)", f"Himax WE2 ({copy})"}


def test_a_file_that_names_no_board_is_taken_for_one():
    assert by_board(wide(8), "ethos-u55.ini")["ethos-u55"].row["fits"] is None


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ((), 0),
        (("--require", "inference_time<=1s"), 0),
        (("--require", "inference_time<=1us"), 1),
        (("--require", "fits", "--reserve", "sram=1920KiB"), 1),
        (("--reserve", "sram=much"), 2),
    ],
)
def test_the_status_says_whether_any_board_will_do(words, status):
    done = run("boards", "--config", "himax-we2.ini", *words)
    assert done.status == status
    assert ("Why not:" in done.out) == (status == 1)


def test_a_compiled_file_runs_only_where_its_npu_is(tmp_path):
    found = by_board(write_small_network(tmp_path / "m.tflite", "u55-64"), "himax-we2.ini", "nxp-imx93.ini")
    assert found["Himax WE2"].fits
    assert found["NXP i.MX 93"].reason == "it is compiled for the ethos-u55-64, and this board has the ethos-u65-256"


def test_a_board_with_no_stated_capacity_does_not_pass_for_one_that_fits(tmp_path):
    done = run("boards", write_tflite(wide(32), tmp_path / "wide.tflite"), "--config=ethos-u55.ini", "--require=fits")
    assert done.status == 1 and "the fit is not checked" in done.out


@pytest.mark.parametrize(("limit", "status"), [("mac_utilisation>0", 0), ("mac_utilisation>=100%", 1)])
def test_a_column_that_the_whole_lacks_is_asked_of_each_model(tmp_path, limit, status):
    models = [write_tflite(wide(side), tmp_path / f"wide{side}.tflite") for side in (16, 32)]
    assert run("boards", *models, "--together", "--config=himax-we2.ini", "--require", limit).status == status


def test_the_flags_for_the_details_give_the_same_estimate_under_a_reserve(tmp_path):
    model, asked = write_tflite(wide(32), tmp_path / "wide.tflite"), ("--config=himax-we2.ini", "--reserve=sram=1MiB")
    (line,) = (line for line in run("boards", model, *asked).out.splitlines() if "--config" in line)
    shown = line[line.index("--config") :].split()
    assert run("estimate", model, *shown, "--format=csv").out == run("estimate", model, *asked, "--format=csv").out
    assert shown[-2:] == ["--reserve", f"sram={2**20}"]


def test_requirements_choose_the_placement():
    def placed(*require):
        result = by_board(wide(32), "infineon-pse84.ini", require=require)["Infineon PSOC Edge E84"]
        return result.row["memory_mode"], result.reason

    assert placed() == ("Sram_Only", "")
    # The fastest placement keeps nothing in the flash.
    assert placed("off_chip_flash_memory_used>0") == ("Shared_Sram", "")
    mode, reason = placed("inference_time<=1us")
    assert mode == "Sram_Only" and reason.startswith("inference_time<=1us is not met")


@pytest.mark.parametrize(
    ("file", "system", "key", "mebibytes"),
    [
        ("renesas-ra8p1.ini", "RA8P1_Sdram", "Dram_capacity", 32),
        ("himax-we2.ini", "My_Sys_Cfg", "OffChipFlash_capacity", 16 - 2),
    ],
)
def test_a_board_has_the_memory_that_its_vendor_states(file, system, key, mebibytes):
    assert npuperf.load_config(file, system_config=system).value(key) == mebibytes * 2**20


def test_the_e8_has_8_mib_of_sram_in_all():
    (e8,) = (board for board in shipped_boards() if board.name == "Alif Ensemble E8")
    for config in e8.placements:
        sram = next(limit for limit in npuperf.estimate(wide(8), config).limits if limit.key == "Sram_capacity")
        assert sram.limit_bytes == 8 * 2**20
        assert config.system.ports_share_memory == (config.names.memory_mode == "Sram_Only")
    # 480 x 480 x (4 + 28) bytes are 7,200 KiB.
    found = by_board(wide(480), "alif-ensemble.ini")
    assert (found["Alif Ensemble E8"].fits, found["Alif Ensemble E3, E7"].fits) == (True, False)


@pytest.mark.parametrize(("npu", "runs"), [("u55-128", True), ("u55-256", True), ("u85-256", True), ("u55-64", False)])
def test_the_e8_runs_files_for_each_of_its_three_npus(npu, runs, tmp_path):
    assert (
        by_board(write_small_network(tmp_path / "m.tflite", npu), "alif-ensemble.ini")["Alif Ensemble E8"].runs is runs
    )
