"""`.ini` files as vendors and users write them, and the messages for those that cannot be used."""

from pathlib import Path

import pytest
from ini_fuzzer import network, survives

from npuperf import ConfigError, load_config
from npuperf.hardware import Area
from npuperf.hardware.dump import resolved_values
from npuperf.hardware.keys import KEYS, keys_of

BOARD = """\
[System_Config.Board]
core_clock=400e6
axi0_port=Sram
axi1_port=OffChipFlash
Sram_clock_scale=1.0
Sram_read_latency=8
OffChipFlash_clock_scale=0.25
OffChipFlash_read_latency=64

[Memory_Mode.Shared]
const_mem_area=Axi1
arena_mem_area=Axi0
cache_mem_area=Axi0
arena_cache_size=524288
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(*texts, **settings):
    paths = [Path(f"file {number}.ini") for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    return load_config(paths, **settings)


def test_a_vela_file_needs_no_flags_and_says_what_was_assumed():
    config = load(BOARD)
    assert (config.system.core_clock_hz, config.mode.arena_cache_bytes) == (400e6, 512 * 1024)
    # A U55's port is 8 bytes wide.
    assert config.memories[Area.OFF_CHIP_FLASH].peak_bytes_per_cycle == 8 * 0.25
    notes = " ".join(config.notes)
    assert "assuming ethos-u55-256" in notes and "assuming cortex-m55" in notes and "Sram_max_reads=4" in notes


def test_missing_transfers_in_flight_are_those_of_the_npus_reference_system():
    assert load(BOARD, accelerator_config="ethos-u65-256").value("Sram_max_reads") == 16


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + BOARD.replace("\n", "\r\n"),
        BOARD.replace("\n", "  \n\n  "),
        BOARD.replace("400e6", "400e6 ; the PLL").replace("524288", "524288  # half"),
        BOARD.lower().replace("board", "Board").replace("shared", "Shared"),
        BOARD.replace("=", " = ").replace("400e6", "400 MHz").replace("524288", "512KiB").replace("64", "64 cycles"),
        "; Our board, rev B\n" + BOARD + "\n[Build]\ncompiler=gcc\n",
        BOARD.replace("[Memory", "Dram_clock_scale=0.5\n[Memory"),
    ],
)
def test_ordinary_files_read_like_clean_ones(text):
    assert resolved_values(load(text)) == resolved_values(load(BOARD))


def test_inherit_reaches_other_files_and_later_settings_win():
    child = "[System_Config.Fast]\ninherit=System_Config.Board\ncore_clock=800e6\n"
    patch = "[System_Config.Board]\nSram_read_latency=2\nOffChipFlash_read_latency=3\n"
    config = load(BOARD, child, patch, system_config="Fast", OffChipFlash_read_latency=4)
    keys = ("core_clock", "OffChipFlash_clock_scale", "Sram_read_latency", "OffChipFlash_read_latency")
    assert list(map(config.value, keys)) == [800e6, 0.25, 2, 4]


def test_what_is_not_understood_is_said():
    notes = " ".join(load(BOARD + "vendor_hint=3\n[Build]\n", Dram_read_latency=5).notes)
    assert "'vendor_hint'" in notes and "[Build]" in notes and "Dram_read_latency has no effect" in notes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BOARD.replace("core_clock", "core_clok"), "did you mean core_clock"),
        (BOARD.replace("Memory_Mode", "Memory_Mod"), r"did you mean \[Memory_Mode.Shared\]"),
        (BOARD + "inherit=Memory_Mode.Shard\n", "did you mean Memory_Mode.Shared"),
        (BOARD + "inherit=Memory_Mode.B\n[Memory_Mode.B]\ninherit=Memory_Mode.Shared\n", "cycle"),
        ("[SysConfig.Board]\nnpu_freq=500e6\n", "Vela 1.x"),
        (BOARD.replace("400e6", "0"), r"file 0.ini \[System_Config.Board\]: core_clock=0"),
        (BOARD.replace("0.25", "0,25"), "decimals or thousands"),
        (BOARD.replace("400e6", "400 KiB"), "Hz, kHz"),
        (BOARD.replace("arena_mem_area=Axi0", "arena_mem_area=Axi1"), "read-only"),
        (BOARD.replace("cache_mem_area=Axi0", "cache_mem_area=Axi1"), "port that has Sram"),
        (BOARD.replace("core_clock=400e6\n", ""), "does not set core_clock"),
        (BOARD + "Arena_Cache_Size=1\n", "twice"),
        (BOARD + "[System_Config.Other]\n", r"pass --system-config Board \| Other"),
        ("Our board\n" + BOARD, "line 1.*before any"),
        ("", "no section"),
    ],
)
def test_each_fault_has_its_own_message(text, cause):
    with pytest.raises(ConfigError, match=cause):
        load(text, memory_mode="Shared")


def test_mutated_files_give_an_estimate_or_one_line(tmp_path):
    graph = network()
    assert 0 < sum(survives(seed, tmp_path, graph) for seed in range(100)) < 100


def test_no_two_parts_have_a_key_of_one_name():
    keys = [key for part, area in {(key.part, key.area) for key in KEYS.values()} for key in keys_of(part, area)]
    assert sorted(key.name for key in keys) == sorted(KEYS)


def test_a_shipped_section_inherits_from_shipped_ones_whatever_the_users_file_has():
    own = "[System_Config.Ethos_U65_High_End]\ncore_clock=1e6\n"
    own += "[System_Config.Board]\ninherit=System_Config.Ethos_U65_Client_Server\n"
    assert load(own, system_config="Board").system.core_clock_hz == 1e9


@pytest.mark.parametrize("label", ["=1+1", "a" * 25])
def test_a_memorys_label_is_a_short_name(label):
    assert load_config("ethos-u55.ini", Sram_label="é" * 24).label(Area.SRAM) == "é" * 24
    with pytest.raises(ConfigError, match="Sram_label"):
        load_config("ethos-u55.ini", Sram_label=label)


@pytest.mark.parametrize("npu", ["ethos-u65-256", "ethos-u85-512"])
def test_a_dram_of_ones_own_has_none_of_the_simulators_pauses(npu, tmp_path):
    (file := tmp_path / "own.ini").write_text("[System_Config.Own]\ncore_clock=1e9\naxi0_port=Sram\naxi1_port=Dram\n")
    own, simulated = (load_config(one, accelerator_config=npu) for one in (file, f"{npu[:9]}.ini"))
    assert (own.value("Dram_pause_cycles"), simulated.value("Dram_pause_cycles")) == (0, 1000)
