"""Each kind of advice is applied as a user would apply it, and must give the gain that it predicted."""

import shlex

import numpy as np
import pytest
from builders import Net, constant

import npuperf
from npuperf.cli.hardware_options import parse_assignments
from npuperf.explore.advice.channel_edits import free_widths, with_widths
from npuperf.graph import DType
from npuperf.report.advice_text import advice_lines, flags

KIB = 1024


def estimate(graph, file="ethos-u55.ini", **settings):
    return npuperf.estimate(graph, npuperf.load_config(file, **settings))


def suggestion(result, kind, full=True):
    return next(one for one in npuperf.advise(result, full=full).suggestions if one.kind == kind)


def typed(advice):
    """The settings that the printed flags give."""
    words = shlex.split(flags(advice.settings))
    pairs = zip(words[::2], words[1::2], strict=True)
    return parse_assignments(
        [value if flag == "--set" else f"{flag[2:].replace('-', '_')}={value}" for flag, value in pairs]
    )


def wide_maps():
    net = Net((1, 64, 64, 8))
    net.conv(net.depthwise(net.conv(net.depthwise(net.conv(net.input, 64, 3)), 64)), 8)
    return net.graph()


def heavy_weights():
    net = Net((1, 256))
    net.dense(net.dense(net.input, 256), 64)
    return net.graph()


def heavy_macs():
    net = Net((1, 32, 32, 32))
    net.conv(net.conv(net.input, 32, 5), 32, 5)
    return net.graph()


def heavy_and_wide():
    net = Net((1, 32, 32, 8))
    net.conv(net.conv(net.conv(net.input, 64, 3), 64, 3), 8)
    return net.graph()


@pytest.mark.parametrize(
    ("kind", "build", "settings"),
    [
        ("faster_memory", heavy_weights, {}),
        ("memory_mode", heavy_weights, {}),
        ("larger_npu", heavy_macs, {"accelerator_config": "ethos-u55-64"}),
        ("larger_npu", heavy_macs, {"macs": 96}),
        ("more_sram", heavy_and_wide, {"optimise": "Size"}),
    ],
)
def test_a_hardware_change_saves_the_predicted_time(kind, build, settings):
    before = estimate(build(), **settings)
    advice = suggestion(before, kind)
    after = estimate(build(), **settings | typed(advice))
    assert before.inference_time - after.inference_time == pytest.approx(advice.time_saved, rel=1e-9)
    assert advice.time_saved >= 0.03 * before.inference_time


def test_an_npu_that_waits_for_flash_can_be_smaller():
    before = estimate(heavy_weights(), OffChipFlash_clock_scale=0.02)
    advice = suggestion(before, "smaller_npu")
    assert advice.settings == {"accelerator_config": "ethos-u55-128"}
    after = estimate(heavy_weights(), OffChipFlash_clock_scale=0.02, **typed(advice))
    assert after.inference_time == pytest.approx(before.inference_time - advice.time_saved)
    assert after.inference_time <= 1.01 * before.inference_time


def test_sram_that_buys_no_time_can_be_given_back():
    settings = {"memory_mode": "Sram_Only", "accelerator_config": "ethos-u55-32"}
    before = estimate(wide_maps(), **settings)
    advice = suggestion(before, "less_sram")
    after = estimate(wide_maps(), **settings, **typed(advice))
    assert after.fits
    assert before.sram_bytes - after.sram_bytes == advice.sram_saved_bytes > 0.1 * before.sram_bytes
    assert after.inference_time <= 1.01 * before.inference_time


@pytest.mark.parametrize("key", ["arena_cache_size", "Sram_capacity"])
def test_a_network_that_does_not_fit_is_told_the_least_sram_that_works(key):
    advice = npuperf.advise(estimate(wide_maps(), **{key: "16KiB"}), full=False).suggestions[0]
    assert (advice.kind, advice.makes_it_fit) == ("more_sram", True)
    assert estimate(wide_maps(), **typed(advice)).fits
    assert not estimate(wide_maps(), **{key: advice.settings[key] - KIB}).fits


@pytest.mark.parametrize("full", [False, True])
def test_with_dram_another_memory_mode_fits_in_the_same_sram(full):
    before = estimate(wide_maps(), "ethos-u65.ini", memory_mode="Shared_Sram", arena_cache_size="16KiB")
    advice = npuperf.advise(before, full=full).suggestions[0]
    after = estimate(wide_maps(), "ethos-u65.ini", **{"arena_cache_size": "16KiB"} | typed(advice))
    assert (advice.kind, before.fits, after.fits) == ("memory_mode", False, True)
    assert after.sram_bytes <= 16 * KIB
    assert before.inference_time - after.inference_time == pytest.approx(advice.time_saved)


def test_weights_are_not_moved_into_an_sram_budget_that_cannot_hold_them():
    # 256 x 256 + 256 x 64 weights take about 80 KiB.
    kinds = [one.kind for one in npuperf.advise(estimate(heavy_weights(), arena_cache_size="32KiB")).suggestions]
    assert "faster_memory" in kinds
    assert "memory_mode" not in kinds


def residual(channels):
    net = Net((1, 32, 32, 16))
    first = net.conv(net.input, channels)
    net.conv(net.add(first, net.depthwise(first)), 16, 3)
    return net.graph()


def test_aligned_channels_save_the_predicted_time():
    before = estimate(residual(33))
    advice = suggestion(before, "channels")
    assert advice.details == ("conv_2d_0: 33 -> 32 channels",)
    after = estimate(residual(32))
    assert advice.estimate.nn_macs == after.nn_macs == 32 * 32 * 32 * (16 + 9 + 9 * 16)
    # The retrained weights are other numbers, and compress a little differently.
    assert before.inference_time - after.inference_time == pytest.approx(advice.time_saved, rel=0.02)


def test_a_width_changes_every_operand_that_shares_it():
    graph = residual(33)
    (width,) = free_widths(graph)
    edited = with_widths(graph, {width: 48})

    def shapes(one):
        return [[tensor.shape for tensor in operator.inputs + operator.outputs] for operator in one.operators]

    assert shapes(edited) == shapes(residual(48))
    assert np.array_equal(edited.operators[0].inputs[1].values()[:33], graph.operators[0].inputs[1].values())


def test_channels_that_reach_an_output_or_a_concatenation_are_not_free():
    net = Net((1, 8, 8, 16))
    joined = net.concat([net.conv(net.input, 17), net.conv(net.input, 17)])
    net.pool(net.conv(joined, 33))
    assert free_widths(net.graph()) == []


def with_float_ends(is_float):
    net = Net((1, 32, 32, 8), DType.FLOAT32 if is_float else DType.INT8)
    features = net.conv(net.op("QUANTIZE", [net.input], dtype=DType.INT8) if is_float else net.input, 16, 3)
    return net.graph(net.op("DEQUANTIZE", [features], dtype=DType.FLOAT32) if is_float else features)


@pytest.mark.parametrize("full", [False, True])
def test_integer_inputs_and_outputs_save_the_predicted_time_and_sram(full):
    before, after = estimate(with_float_ends(True)), estimate(with_float_ends(False))
    advice = suggestion(before, "integer_io", full)
    assert before.inference_time - after.inference_time == pytest.approx(advice.time_saved)
    assert before.sram_bytes - after.sram_bytes == advice.sram_saved_bytes > 0


def split_by(middle):
    net = Net((1, 16, 16, 16))
    net.conv(middle(net, net.conv(net.input, 16, 3)), 16, 3)
    return net.graph()


def float_island(net, features):
    negated = net.op("NEG", [net.op("DEQUANTIZE", [features], dtype=DType.FLOAT32)])
    return net.op("QUANTIZE", [negated], dtype=DType.INT8)


def test_removing_a_fallback_joins_the_npu_runs_and_saves_the_predicted_time():
    before, after = estimate(split_by(float_island)), estimate(split_by(lambda net, features: features))
    advice = suggestion(before, "fallback", full=False)
    assert (before.summary["npu_runs"], advice.estimate.summary["npu_runs"]) == (2, 1)
    assert before.inference_time - after.inference_time == pytest.approx(advice.time_saved)
    assert "NEG" in advice.action
    assert before.fallbacks[1].rule in advice.details[0]


def test_the_gain_for_a_fallback_is_close_to_what_a_real_replacement_saves():
    def resized(side):
        shape = (1, side, side, 16)
        return split_by(lambda net, x: net.op("RESIZE_BILINEAR", [x, constant([side, side])], shape))

    before, after = estimate(resized(63)), estimate(resized(64))
    advice = suggestion(before, "fallback")
    assert (len(before.fallbacks), after.fallbacks, advice.estimate.fallbacks) == (1, (), ())
    assert advice.estimate.nn_macs == before.nn_macs
    assert advice.is_approximate
    assert before.inference_time - after.inference_time == pytest.approx(advice.time_saved, rel=0.1)


def test_a_fallback_at_the_end_leaves_the_work_before_it():
    net = Net((1, 16, 16, 16))
    net.op("Decoder", [net.conv(net.input, 64)])
    before = estimate(net.graph())
    assert suggestion(before, "fallback").estimate.nn_macs == 16 * 16 * 16 * 64


def test_a_fallback_takes_its_macs_to_the_npu():
    net = Net((1, 16, 16, 16))
    net.conv(net.depthwise(net.conv(net.input, 16)), 16)
    result = estimate(net.graph(), unsupported_operators="DEPTHWISE_CONV_2D")
    after = suggestion(result, "fallback").estimate
    assert (after.fallbacks, after.nn_macs) == ((), 16 * 16 * 16 * (16 + 9 + 16))


def test_each_point_of_the_tradeoff_is_what_that_budget_gives():
    curve = npuperf.advise(estimate(wide_maps())).tradeoff
    assert len(curve) > 2
    for point in curve:
        result = estimate(wide_maps(), arena_cache_size=point.budget_bytes)
        assert result.fits
        assert result.inference_time == pytest.approx(point.inference_time)
    assert not estimate(wide_maps(), arena_cache_size=curve[0].budget_bytes - 1).fits
    assert curve[-1].inference_time == pytest.approx(estimate(wide_maps()).inference_time)


def test_nothing_is_said_when_nothing_would_help():
    net = Net((1, 32, 32, 32))
    net.conv(net.input, 32, 7)
    result = estimate(net.graph(), memory_mode="Sram_Only")
    advice = npuperf.advise(result)
    assert advice.suggestions == ()
    assert list(advice_lines(result, advice)) == []
