"""Operators on the CPU get their weights and tensors from the memories, and ExecuTorch has costs of its own."""

import pytest
from builders import Net, constant
from torch_writer import Export, program

import npuperf

# The loops take no time, so that only the memories do. The flash delivers 50 bytes a microsecond.
FREE_LOOPS = {f"cpu_{kind}_cycles": 0 for kind in ("conv_mac", "dense_mac", "requantise", "dispatch", "copy_byte")}
SLOW_FLASH = {"OffChipFlash_bandwidth": "50MB/s", "invoke_time": 0}


def on_cpu(net, **settings):
    config = npuperf.load_config("ethos-u55.ini", **{**FREE_LOOPS, **SLOW_FLASH, **settings})
    return npuperf.estimate(net.graph(), config, cpu_only=True)


def dense():
    net = Net((1, 500))
    net.dense(net.input, 100)
    return net


def pointwise():
    net = Net((1, 10, 10, 64))
    net.conv(net.input, 128)
    return net


def test_weights_take_their_time_to_come_from_flash():
    result, stored_bytes = on_cpu(dense()), 500 * 100 + 4 * 100
    assert result.summary["off_chip_flash_weight_read_bytes"] == stored_bytes
    assert (result.summary["sram_feature_map_read_bytes"], result.summary["sram_feature_map_write_bytes"]) == (500, 100)
    assert result.inference_time == pytest.approx(stored_bytes / 50e6, rel=1e-3)
    assert result.summary["bound"] == result.pass_rows[0]["bound"] == "Off-chip Flash bandwidth"


@pytest.mark.parametrize(("cache", "sweeps"), [(64 * 128, 1), (64 * 128 - 1, 100 // 4)])
def test_weights_that_exceed_the_cache_are_read_again_for_each_group_of_positions(cache, sweeps):
    result = on_cpu(pointwise(), cpu_cache_bytes=cache, cpu_positions_at_once=4)
    assert result.summary["off_chip_flash_weight_read_bytes"] == sweeps * 64 * 128 + 4 * 128


@pytest.mark.parametrize(("share", "seconds"), [(1, 2e-3 + 50_400 / 50e6), (0, 2e-3)])
def test_a_core_that_fetches_ahead_hides_the_wait_behind_its_loops(share, seconds):
    result = on_cpu(dense(), cpu_dense_mac_cycles=4, cpu_clock="100MHz", cpu_stall_share=share)
    assert result.inference_time == pytest.approx(seconds)
    assert result.summary["bound"] == "CPU"


def test_a_distant_memory_delivers_one_fetch_a_round_trip():
    result = on_cpu(dense(), OffChipFlash_read_latency="2us", cpu_bytes_in_flight=32)
    assert result.inference_time == pytest.approx(50_400 / 32 * 2e-6, rel=1e-3)
    assert result.summary["bound"] == "Off-chip Flash latency"


def test_a_gather_reads_only_its_rows():
    net = Net((1, 4))
    table = net.weights((1000, 16), net.input)
    net.op("ADD", [net.op("GATHER", [table, constant([[1, 2, 3, 4]])], (1, 4, 16)), net.reshape(net.input, (1, 4, 1))])
    assert on_cpu(net).summary["off_chip_flash_weight_read_bytes"] < 1000


def test_an_operator_that_falls_back_waits_for_its_weights_too():
    config = npuperf.load_config("ethos-u55.ini", ignore_ops="FULLY_CONNECTED", **SLOW_FLASH)
    assert npuperf.estimate(dense().graph(), config).summary["cpu_time"] > 50_000 / 50e6


EXECUTORCH = {
    "cpu_clock": "100MHz",
    "executorch_invoke_time": "70us",
    "invoke_time": "1s",
    "handover_time": "5us",
    "cpu_dispatch_cycles": 300,
    "cpu_copy_byte_cycles": 2,
    "cpu_executorch_convert_cycles": 10,
    "memory_mode": "Sram_Only",
}


def test_executorch_has_its_own_invoke_and_conversions_and_copies_what_a_delegate_uses():
    result = npuperf.estimate(program(), npuperf.load_config("ethos-u55.ini", **EXECUTORCH))
    # The delegate takes 4x4x8 bytes, and gives 4x4x16.
    assert result.summary["host_overhead_time"] == pytest.approx(70e-6 + 5e-6 + (300 + 2 * (128 + 256)) / 100e6)
    assert result.pass_rows[0]["time"] == pytest.approx((300 + 10 * 128) / 100e6)


def test_an_export_pays_for_the_copies_that_its_program_will_make():
    export = Export((1, 8, 4, 4))
    export.outputs = [export.conv(export.input, 16, size=1)]
    result = npuperf.estimate(export.bytes(), npuperf.load_config("ethos-u55.ini", **EXECUTORCH))
    assert result.summary["host_overhead_time"] == pytest.approx(70e-6 + 5e-6 + (300 + 2 * (128 + 256)) / 100e6)
