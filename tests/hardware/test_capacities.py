"""What a board holds, what the application keeps of it, and where its error figure applies."""

import json

import pytest
from builders import Net
from command_line import run
from tflite_writer import write_tflite

import npuperf

KIB = 1024


def large_maps():
    """The output alone takes 256 x 256 x 24 bytes = 1,536 KiB, and the M55M1 has 1,344."""
    net = Net((1, 256, 256, 4))
    net.conv(net.input, 24)
    return net.graph()


def on_m55m1(**settings):
    return npuperf.estimate(large_maps(), npuperf.load_config("nuvoton-m55m1.ini", **settings))


def test_a_board_needs_no_flag_to_fail_a_model_that_is_too_large(tmp_path):
    model = write_tflite(large_maps(), tmp_path / "net.tflite")
    gate = ("estimate", model, "--require", "fits", "--format", "csv", "--config")
    assert run(*gate, "nuvoton-m55m1.ini").status == 1
    assert run(*gate, "infineon-pse84.ini").status == 0
    assert run(*gate, "infineon-pse84.ini", "--reserve", "sram=4MiB").status == 1


def test_a_reserve_comes_off_the_capacity():
    limits = {limit.key: limit.limit_bytes for limit in on_m55m1(Sram_reserved="100KiB").limits}
    assert limits["Sram_capacity"] == (1344 - 100) * KIB


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--reserve", "sram=1KiB"), "set Sram_capacity"),
        (("--reserve", "rom=1KiB"), "MEMORY=SIZE"),
        (("--config", "himax-we2.ini", "--reserve", "flash=17MiB"), "reserve less"),
    ],
)
def test_a_reserve_that_cannot_be_is_refused(words, cause):
    done = run("estimate", *words, "--format", "csv")
    assert done.status == 2 and cause in done.err


def test_an_external_arena_needs_no_sram_and_takes_longer():
    inside = on_m55m1(system_config="M55M1_HyperRam")
    outside = on_m55m1(system_config="M55M1_HyperRam", memory_mode="External_Arena")
    assert (inside.fits, outside.fits) == (False, True)
    assert outside.sram_bytes == outside.summary["sram_total_bytes"] == 0
    assert outside.summary["dram_memory_used"] >= 256 * 256 * (4 + 24) / KIB
    assert outside.inference_time > inside.inference_time
    assert inside.config.is_validated and not outside.config.is_validated


def test_ports_that_lead_to_one_memory_share_its_capacity():
    net = Net((1, 1024))
    net.dense(net.input, 512)
    config = npuperf.load_config("alif-ensemble.ini", system_config="RTSS_HE_DTCM_Only")
    # 512 KiB of weights hardly compress, and the TCM has 256 KiB.
    assert npuperf.estimate(net.graph(), config).fits is False


def test_with_no_limit_fits_is_not_a_yes():
    assert npuperf.estimate(large_maps(), "ethos-u55.ini").fits is None
    assert json.loads(run("estimate", "--format", "json").out)["summary"]["fits"] is None
