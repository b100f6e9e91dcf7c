"""What must hold for any network on any hardware."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from builders import Net, constant
from hypothesis import given, settings
from hypothesis import strategies as st

import npuperf
from npuperf.graph import DType
from npuperf.hardware import Area, Points, with_settings
from npuperf.hardware.assemble import follows_a_compiler
from npuperf.pipeline import Estimator

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)

CONFIGS = [
    npuperf.load_config(file, **names)
    for file, names in (
        ("ethos-u55.ini", {}),
        ("ethos-u55.ini", {"accelerator_config": "ethos-u55-32", "memory_mode": "Sram_Only"}),
        ("ethos-u65.ini", {"accelerator_config": "ethos-u65-512", "arena_cache_size": "24KiB"}),
        ("ethos-u85.ini", {"arena_cache_size": "48KiB"}),
        ("ethos-u85.ini", {"accelerator_config": "ethos-u85-2048", "memory_mode": "Shared_Sram"}),
        ("systolic.ini", {}),
        ("nvdla.ini", {"accelerator_config": "nvdla-256"}),
        ("systolic.ini", {"cores": 4, "mac_rates": "int16xint8:1", "L2_capacity": "64KiB", "arena_cache_size": 9000}),
        ("gemmini.ini", {"strided_reads": True}),
        ("rockchip-rk3588.ini", {}),
        ("stm32n6.ini", {}),
        ("stm32n6.ini", {"arena_cache_size": "32KiB", "L2_capacity": "16KiB"}),
        ("coral-edge-tpu.ini", {}),
        ("coral-edge-tpu.ini", {"system_config": "Pcie", "arena_cache_size": "64KiB"}),
    )
]
OWN_NPUS = [one for one in CONFIGS if not follows_a_compiler(one)]
configs = st.sampled_from(CONFIGS)
channels = st.sampled_from([1, 3, 8, 16, 24, 40, 96])


def next_layer(draw, net, maps):
    x = maps[-1]
    kernel, stride = draw(st.sampled_from([(1, 1), (3, 1), (3, 2), (5, 1)]))

    def convolution():
        return net.conv(x, draw(channels), kernel, stride)

    choices = [
        *[convolution] * 3,
        *[lambda: net.depthwise(x, kernel, stride)] * 2,
        lambda: net.pool(x),
        lambda: net.add(x, next(other for other in maps if other.shape == x.shape)),
        lambda: net.concat([next(other for other in maps if other.shape[1:3] == x.shape[1:3]), x]),
        lambda: net.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]),
        lambda: net.op("LOGISTIC", [x]),
        lambda: net.op("SIN", [x]),
        lambda: net.op("MEAN", [x, constant([1, 2])], (1, 1, 1, x.shape[3]), keep_dims=True),
    ]
    return choices[draw(st.integers(0, len(choices) - 1))]()


@st.composite
def networks(draw):
    side = draw(st.sampled_from([16, 7, 33, 64]))
    net = Net((1, side, side, draw(channels)), draw(st.sampled_from([DType.INT8, DType.INT8, DType.INT16])))
    maps = [net.input]
    for _ in range(draw(st.integers(2, 9))):
        maps.append(next_layer(draw, net, maps))
    return net.graph()


@quick
@given(networks(), configs)
def test_macs_never_exceed_peak_times_cycles(graph, config):
    array = config.npu.array
    for row in npuperf.estimate(graph, config).pass_rows:
        # Inputs of one or two channels are 2:4 sparse whatever their weights are.
        speedup = array.sparse_speedup if row["ifm_shape"].split(" ")[0].endswith(("x1", "x2")) else 1
        assert row["placement"] == "CPU" or row["nn_macs"] <= array.macs * speedup * row["cycles_npu"]
        assert row["cycles_npu"] <= row["cycles_total"]


@quick
@given(networks(), configs, st.sampled_from(["Size", "Performance"]))
def test_live_tensors_never_overlap(graph, config, optimise):
    result = npuperf.estimate(graph, with_settings(config, {"optimise": optimise}))
    for one, other in combinations(result.allocations, 2):
        live_together = (
            one.area is other.area and one.first_pass <= other.last_pass and other.first_pass <= one.last_pass
        )
        ends = one.offset_bytes + one.size_bytes, other.offset_bytes + other.size_bytes
        assert not live_together or ends[0] <= other.offset_bytes or ends[1] <= one.offset_bytes
    in_sram = [one.offset_bytes + one.size_bytes for one in result.allocations if one.area is Area.SRAM]
    assert max(in_sram, default=0) == result.sram_bytes >= max(row["sram_used"] for row in result.pass_rows)


@quick
@given(networks(), configs)
def test_passes_add_up_to_the_summary(graph, config):
    result = npuperf.estimate(graph, config)
    summary = result.summary

    def total(column):
        return sum(row[column] for row in result.pass_rows)

    for column in ("cycles_total", "cycles_npu", "nn_macs", *(f"cycles_{area.column}_access" for area in Area)):
        assert total(column) == summary[column]
    for area in (area.column for area in Area):
        assert total(f"bytes_{area}_total_total") == summary[f"{area}_total_bytes"]
        assert total(f"bytes_{area}_weights_read") == summary[f"{area}_weight_read_bytes"]
        assert total(f"bytes_{area}_feature_map_write") == summary[f"{area}_feature_map_write_bytes"]
    assert total("cycles_useful") + total("cycles_underuse") + total("cycles_stall") == result.cycles_total
    assert total("time") + summary["host_overhead_time"] == pytest.approx(result.inference_time)
    assert result.nn_macs == npuperf.analyze(graph).totals.macs


@quick
@given(networks(), st.sampled_from([config for config in CONFIGS if not config.has_cache]), st.integers(0, 50_000))
def test_any_budget_from_the_size_result_up_is_met(graph, config, spare_bytes):
    least = npuperf.estimate(graph, with_settings(config, {"optimise": "Size"})).sram_bytes
    for budget in (least, least + spare_bytes):
        result = npuperf.estimate(graph, with_settings(config, {"arena_cache_size": budget}))
        assert result.fits and result.sram_bytes <= budget


@quick
@given(networks(), st.sampled_from([config for config in CONFIGS if config.has_cache]), st.integers(0, 100_000))
def test_a_cache_is_never_overfilled(graph, config, budget):
    assert npuperf.estimate(graph, with_settings(config, {"arena_cache_size": budget})).sram_bytes <= budget


@settings(quick, max_examples=25)
@given(networks(), st.sampled_from(OWN_NPUS), st.integers(0, 200_000))
def test_no_other_aim_takes_less_energy(graph, config, budget):
    least, *others = (
        npuperf.estimate(graph, with_settings(config, {"optimise": aim, "arena_cache_size": budget})).summary["energy"]
        for aim in ("Energy", "Performance", "Size")
    )
    assert least <= min(others)


def improvements(config):
    """Each key, with values from worse to better."""
    yield "arena_cache_size", np.unique(np.geomspace(1, 2**21, 60).round())
    for area in config.memories:
        yield f"{area}_clock_scale", np.geomspace(0.01, 2, 12)
        yield f"{area}_ports_used", np.arange(1.0, 5)
        for way in ("read", "write"):
            yield f"{area}_{way}_latency", np.array([2000.0, 500, 499, 100, 32, 1, 0])
            yield f"{area}_max_{way}s", np.array([1.0, 2, 3, 8, 64])


@quick
@given(networks(), configs)
def test_a_better_memory_is_never_slower(graph, config):
    for key, values in improvements(config):
        times = Estimator(graph).summarise(Points(config, len(values), {key: values}))["inference_time"]
        assert all(better <= worse for worse, better in pairwise(times)), key


def times_with(graph, config, key, values):
    return [npuperf.estimate(graph, with_settings(config, {key: value})).inference_time for value in values]


@quick
@given(networks(), st.sampled_from([config for config in CONFIGS if config.npu.array.lockstep_cores == 1]))
def test_more_cores_are_never_slower(graph, config):
    times = times_with(graph, config, "cores", (1, 2, 3, 4, 7, 16, 64))
    assert times == sorted(times, reverse=True)


@quick
@given(networks(), st.sampled_from([config for config in CONFIGS if Area.L2 in config.memories]))
def test_a_larger_second_level_is_never_slower(graph, config):
    times = times_with(graph, config, "L2_capacity", (0, 4096, 20_000, 2**16, 2**18, 2**22))
    assert times == sorted(times, reverse=True)


@settings(quick, max_examples=15)
@given(networks(), st.sampled_from([*CONFIGS, *(with_settings(one, {"optimise": "Energy"}) for one in OWN_NPUS)]))
def test_a_point_among_many_equals_that_point_alone(graph, config):
    varied = {
        "arena_cache_size": np.array([0.0, 9000, 30_000, 30_000, 2**20]),
        "Sram_read_latency": np.array([7.0, 90, 0, 300, 7]),
    }
    columns = Estimator(graph).summarise(Points(config, 5, varied))
    for index in range(5):
        alone = npuperf.estimate(graph, with_settings(config, {key: values[index] for key, values in varied.items()}))
        for name, value in alone.summary.items():
            assert np.isnan(columns[name][index]) if value is None else columns[name][index] == value, name


@quick
@given(networks(), configs, st.booleans())
def test_no_estimate_is_faster_than_its_bytes_over_a_memorys_bandwidth(graph, config, cpu_only):
    summary = npuperf.estimate(graph, config, cpu_only=cpu_only).summary
    moved = dict.fromkeys(config.memories, 0)
    for area in config.areas:
        moved[config.constants.memory if area is config.constants.area else area] += summary[
            f"{area.column}_total_bytes"
        ]
    for area, size_bytes in moved.items():
        assert (
            summary["inference_time"] * config.memories[area].peak_bytes_per_cycle * summary["core_clock"] >= size_bytes
        )
    if cpu_only and config.npu.design.backend != "coprocessor":
        assert sum(moved.values()) >= sum(tensor.size_bytes for tensor in (*graph.inputs, *graph.outputs))
