from configparser import ConfigParser
from pathlib import Path

import pytest
from command_line import run

OWN = """
[Accelerator.mine]
inherit=Accelerator.ethos-u65-512
[System_Config.my board]
core_clock=800MHz
axi0_port=Dram
axi1_port=Sram
axi2_port=OffChipFlash
Dram_bandwidth=3.2GB/s
Dram_read_latency=100ns
[Memory_Mode.three]
const_mem_area=Axi2
arena_mem_area=Axi0
cache_mem_area=Axi1
"""


def settings(*flags):
    done = run("deploy", "--ini-only", "--output-dir", "out", *flags)
    assert (done.status, [path.name for path in Path("out").iterdir()]) == (0, ["vela.ini"]), done.err
    (ini := ConfigParser()).read("out/vela.ini")
    system, mode = (ini[name] for name in ini.sections())
    return done.out.split()[1:], system, list(mode.values())


@pytest.mark.usefixtures("model")
def test_an_external_arena_is_compiled_as_a_slow_sram():
    flags = "--config", "nuvoton-m55m1.ini", "--system-config", "M55M1_HyperRam", "--memory-mode", "External_Arena"
    _, system, ports = settings(*flags)
    assert ports == ["Axi0"] * 3
    assert float(system["Sram_clock_scale"]) == pytest.approx(146e6 / (220e6 * 8), 1e-5)


@pytest.mark.usefixtures("model")
def test_a_config_of_ones_own_is_put_in_velas_terms():
    Path("own.ini").write_text(OWN)
    flags, system, ports = settings("--config", "own.ini")
    assert flags == ["--accelerator-config=ethos-u65-512", "--system-config=my_board", "--memory-mode=three"]
    assert (system["axi0_port"], system["axi1_port"], ports) == ("Sram", "Dram", ["Axi1", "Axi1", "Axi0"])
    assert (system["core_clock"], system["Dram_read_latency"]) == ("800000000", "80")
    assert float(system["Dram_clock_scale"]) * int(system["Dram_ports_used"]) == 3.2e9 / (800e6 * 16)
