"""Whatever makes a network faster costs area or energy. An optimiser would find any gap."""

from fnmatch import fnmatchcase
from functools import cache
from math import ceil
from typing import get_args

import numpy as np
import pytest
from builders import Net

import npuperf
from npuperf.graph import DType
from npuperf.hardware import Points, with_settings
from npuperf.hardware.host import Host
from npuperf.hardware.keys import KEYS
from npuperf.hardware.power import Power
from npuperf.hardware.technology import Technology
from npuperf.hardware.validation import Coverage, Validation
from npuperf.pipeline import Estimator

FREE_PARTS = {
    Host: "the CPU is outside the area",
    Technology: "these are the prices",
    Power: "readings of a board, and its duty",
    Validation: "evidence, not hardware",
    Coverage: "evidence, not hardware",
}
FREE_KEYS = {
    "prices and readings": "*_energy_pj_per_byte *_interface_mm2_per_gb_per_s *_power",
    "the memory's maker sets its delays": "*_latency *_pause_cycles *_pause_period *_first_pause",
    "memory outside the NPU's area, or a share of a memory": "Dram_capacity *Flash_capacity *_reserved",
    "a share of a RAM that is paid for": "reserved_ram_bytes ifm_buffers input_band_share tile_weight_bytes",
    "how a RAM or a stream is cut up": "*_granule_bytes *_burst_length *_burst_bytes *_alignment* *_command_bytes "
    "command_bytes ifm_block_channels streamed_operand_channels max_block wide_accumulator_bits",
    "how the same multipliers are walked": "lockstep_cores depth_first_channels kernel_granule min_piece_steps "
    "output_granule depthwise_micro_blocks",
    "the range of a counter": "max_kernel max_stride max_dilation max_block_dependency bilinear_side",
    "the layout of the weights": "weight_streams weight_stream_channels weight_ofm_granule *_weight_channels "
    "*_weight_positions depthwise_weight_slots coded_weight_bits scale_bytes",
    "what the compiler expects of a memory": "nominal_flash_* nominal_dram_* nominal_reads_share",
    "it only lets through the bandwidth that the interface is priced for": "max_clock_scale",
    "time that a design loses, which no part can be bought to save": "turnaround_cycles refill_cycles issue_cycles "
    "*_start_cycles start_stop_cycles ifm_fill_cycles block_cycles window_cycles broadcast_cycles "
    "channel_setup_cycles tile_efficiency",
}
ROOMY = {"arena_cache_size": "32KiB", "Sram_capacity": "48KiB", "L2_capacity": "16KiB"}
CODED = {"weight_compression": True, "fast_weight_format": True, "zero_run_speedup": 2, "sparse_speedup": 1.5}
FLASH = {"axi1_port": "OffChipFlash", "OffChipFlash_bandwidth": "1GB/s", "OffChipFlash_max_writes": 2}
DESIGNS = [
    npuperf.load_config("systolic.ini", accumulator_ram_bytes="32KiB", L2_bandwidth="32GB/s", **ROOMY),
    npuperf.load_config("systolic.ini", accelerator_config="generic", chained_operators=1, **CODED, **ROOMY),
    npuperf.load_config("stm32n6.ini"),
    npuperf.load_config("coral-edge-tpu.ini", Sram_bandwidth="512GB/s"),
    npuperf.load_config("ethos-u55.ini", Sram_capacity="64KiB", **FLASH),
    npuperf.load_config(
        "ethos-u55.ini",
        arena_cache_size="64KiB",
        **{key.replace("Off", "On"): str(value).replace("Off", "On") for key, value in FLASH.items()},
    ),
]


def holds_numbers(annotation):
    return annotation in (int, float) or any(map(holds_numbers, get_args(annotation)))


NUMERIC = [name for name, key in KEYS.items() if holds_numbers(key.info.annotation)]
PATTERNS = " ".join(FREE_KEYS.values()).split()
PRICED = [
    name
    for name in NUMERIC
    if KEYS[name].part not in FREE_PARTS and not any(fnmatchcase(name, pattern) for pattern in PATTERNS)
]


@cache
def estimator():
    net = Net((1, 24, 24, 16))
    wide = net.conv(net.input, 64, 3, zeros=0.7)
    gated = net.op("MUL", [wide, net.op("LOGISTIC", [net.depthwise(wide)])])
    net.conv(net.pool(net.add(gated, wide)), 96)
    return Estimator(net.graph())


@cache
def figures(design, key=None, value=None):
    config = with_settings(DESIGNS[design], {key: value} if key else {})
    columns = estimator().summarise(Points(config))
    return [columns[name].item() for name in ("inference_time", "area", "energy")]


def scaled(value, factor):
    if isinstance(value, tuple):
        return (*value[:-1], scaled(value[-1], factor))
    return ceil(value * factor) if isinstance(value, int) else value * factor


@pytest.mark.parametrize("key", PRICED)
def test_a_key_is_paid_for_or_listed_as_free(key):
    """More of a part must take area. Less of one can be faster too: a smaller array fills sooner."""
    more, growths = 0.5 if key.endswith("_cycles") else 2, []
    for design, config in enumerate(DESIGNS):
        time, area, energy = figures(design)
        for factor in (0.5, 2) if config.value(key) else ():
            new_time, new_area, new_energy = figures(design, key, scaled(config.value(key), factor))
            growth = new_area - area if factor == more else area - new_area
            assert new_time >= time or growth > 0 or new_energy > energy, (design, factor)
            growths.append(growth)
    # Also where this network does not gain from it.
    assert max(growths) > 0


def test_the_list_of_free_keys_names_only_keys():
    assert [one for one in PATTERNS if not any(fnmatchcase(name, one) for name in NUMERIC)] == []


def layer(dtype=DType.INT8):
    net = Net((1, 16, 16, 32), dtype)
    net.conv(net.input, 32)
    return net.graph()


def summary(graph=None, weight_bits=None, **settings):
    config = npuperf.load_config("systolic.ini", **{"mac_area_um2": 1000, "precisions": "int8"} | settings)
    return npuperf.estimate(graph or layer(), config, weight_bits=weight_bits).summary


@pytest.mark.parametrize(
    ("settings", "arrays"),
    [
        ({}, 1),
        ({"mac_rates": "int8xint8:4"}, 4),
        ({"mac_rates": "int8xint4:2"}, 1 + 0.15),
        ({"mac_rates": "int8xint4:4"}, 2 + 0.15),
        ({"precisions": "int8, int16"}, 1 + 0.15),
        ({"mac_rates": "fp16xfp16:1"}, 5 + 0.15),
        ({"precisions": "int8, fp16"}, 5 / 2 + 0.15),
        ({"sparse_speedup": 2}, 1.15),
        ({"sparse_speedup": 4}, 2 * 1.15),
    ],
)
def test_rates_and_sparsity_grow_the_array(settings, arrays):
    assert summary(**settings)["area_mac"] == pytest.approx(32 * 32 * 1000e-6 * arrays)


@pytest.mark.parametrize("backend", ["blocks", "coprocessor"])
def test_a_macs_energy_follows_its_types_and_not_its_rate(backend):
    def picojoules(*arguments, **settings):
        return summary(*arguments, backend=backend, mac_energy_pj=1, **settings)["energy_mac"] * 1e12 / (256 * 32 * 32)

    assert picojoules(mac_rates="int8xint8:4") == pytest.approx(1)
    assert picojoules(layer(DType.INT16), mac_rates="int16xint8:1") == pytest.approx(2)
    assert picojoules(layer(DType.FLOAT16), mac_rates="fp16xfp16:1") == pytest.approx(5)
    assert picojoules(weight_bits=4, mac_rates="int8xint4:2") == pytest.approx(0.5)
    assert picojoules(weight_bits=4) == pytest.approx(1)


def test_the_output_stage_and_the_decoder_grow_with_their_rates():
    plain, more = summary(weight_decode_rate=16), summary(weight_decode_rate=16, weight_compression=True)
    assert more["area_weight_decoder"] - plain["area_weight_decoder"] == pytest.approx(16 * 1000e-6)
    more = summary(output_cycles=1 / 256)
    assert more["area_output_stage"] - plain["area_output_stage"] == pytest.approx((256 - 32) * 3 * 1000e-6)


def test_the_parts_add_up_to_the_area():
    columns = summary(L2_capacity="1MiB")
    parts = [value for name, value in columns.items() if name.startswith("area_")]
    assert min(parts) > 0 and sum(parts) == pytest.approx(columns["area"])
    assert columns["area_l2"] == columns["area_sram"] == pytest.approx(2**20 * 8 * 0.07e-6 / 0.7)


def test_constants_in_the_sram_take_area():
    columns = summary(memory_mode="Sram_Only", arena_cache_size=20_000)
    assert columns["area_sram"] == pytest.approx((20_000 + columns["model_file_bytes"]) * 8 * 0.07e-6 / 0.7)


@pytest.mark.parametrize(("size", "side"), [("256KiB", 0.5), ("1MiB", 1), ("64MiB", 8)])
def test_an_access_grows_with_the_side_of_the_sram(size, side):
    columns = summary(memory_mode="Shared_Sram", arena_cache_size=size)
    assert columns["energy_sram"] / columns["sram_total_bytes"] * 1e12 == pytest.approx(4.2 * (0.23 + 0.77 * side))


def test_a_technology_that_leaves_out_the_ratios_has_those_of_16nm():
    shipped = npuperf.load_config("systolic.ini").technology
    fields = {name: info for name, info in Technology.model_fields.items() if name.endswith(("_ratio", "_share"))}
    assert {name: info.default for name, info in fields.items()} == {name: getattr(shipped, name) for name in fields}


def test_a_clock_that_the_technology_cannot_reach_is_refused():
    with pytest.raises(npuperf.ConfigError, match="5000 MHz, but technology 28nm reaches 2000 MHz"):
        summary(technology="28nm", core_clock="5GHz")
    assert summary(technology="28nm", core_clock="5GHz", max_clock="5GHz")["runs"]


def test_a_sweep_refuses_only_the_points_that_are_too_fast():
    varied = {"technology": ["28nm", "7nm"], "core_clock": ["5GHz", "1GHz", "3GHz"]}
    table = npuperf.sweep(layer(), "systolic.ini", varied, jobs=1).table
    is_reached = np.where(table["technology"] == "28nm", 2e9, 3e9) >= table["core_clock"]
    assert is_reached.sum() == 3 and table["meets_requirements"].tolist() == is_reached.tolist()
    assert table["inference_time"].notna().tolist() == is_reached.tolist()
    assert table["reason"].str.contains("raise max_clock").tolist() == (~is_reached).tolist()
