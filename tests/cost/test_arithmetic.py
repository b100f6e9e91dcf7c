"""Compute cycles, bus transfers and pass times, against arithmetic done here."""

import pytest
from builders import Net

import npuperf
from npuperf.graph import DType

# No delay but the one that a test is about.
BARE = dict.fromkeys(("start_stop_cycles", "issue_cycles", "block_cycles", "turnaround_cycles"), 0)


def only_pass(net, file="ethos-u55.ini", **settings):
    (row,) = npuperf.estimate(net.graph(), npuperf.load_config(file, **BARE | settings)).pass_rows
    return row


def conv(shape, channels, kernel=1, dtype=DType.INT8, **options):
    net = Net(shape, dtype)
    net.conv(net.input, channels, kernel, **options)
    return net


@pytest.mark.parametrize(
    ("shape", "channels", "kernel", "cycles"),
    [
        ((1, 16, 16, 64), 64, 3, 16 * 16 * 64 * 64 * 9 // 256),
        # The plane rounds up to 2x2, output channels to 8 and input channels to 32.
        ((1, 15, 15, 90), 60, 1, 16 * 16 * 96 * 64 // 256),
        # Kernel-first: 3 channels round up to 8, and 9 positions to 12.
        ((1, 16, 16, 3), 32, 3, 16 * 16 * 32 * 8 * 12 // 256),
    ],
)
def test_shapes_round_up_to_the_array(shape, channels, kernel, cycles):
    assert only_pass(conv(shape, channels, kernel))["cycles_npu"] == cycles


def test_16_bit_runs_at_half_rate():
    assert only_pass(conv((1, 16, 16, 64), 64, 3, DType.INT16))["cycles_npu"] == 2 * 16 * 16 * 64 * 64 * 9 // 256


def test_depthwise_uses_an_eighth_of_the_array():
    net = Net((1, 56, 56, 144))
    net.depthwise(net.input)
    # Arm's FPGA counts 31,752 active cycles for this layer.
    assert (
        only_pass(net, "ethos-u85.ini", accelerator_config="ethos-u85-1024")["cycles_npu"] == 56 * 56 * 144 * 9 // 128
    )


def test_a_fully_connected_layer_waits_for_the_decoder():
    net = Net((1, 256))
    net.dense(net.input, 64)
    assert only_pass(net)["cycles_npu"] == 256 * 64 // 8


def test_an_add_runs_at_the_output_stages_rate():
    net = Net((1, 8, 8, 32))
    net.add(net.input, net.input)
    # Operands with one scale take half a cycle an element.
    assert only_pass(net)["cycles_npu"] == 8 * 8 * 32 * 0.5


@pytest.mark.parametrize(("m", "k", "n"), [(100, 70, 45), (7, 300, 130), (64, 32, 16)])
def test_systolic_arrays_follow_scale_sim(m, k, n):
    rows, columns = 16, 8

    def folds(one, other):
        return -(-one // rows) * -(-other // columns)

    expected = {
        "systolic-ws": folds(k, n) * (2 * rows + columns + m - 2) - 1,
        "systolic-os": folds(m, n) * (rows + columns + k - 2) - 1,
        "systolic-is": folds(k, m) * (2 * rows + columns + n - 2) - 1,
    }
    net = Net((m, k))
    net.dense(net.input, n)
    for name, cycles in expected.items():
        row = only_pass(net, "systolic.ini", accelerator_config=name, array_rows=rows, array_columns=columns)
        assert row["cycles_npu"] == cycles


def test_reads_in_flight_limit_bandwidth():
    net = Net((1, 2048))
    net.dense(net.input, 64)
    slow, fast = (only_pass(net, OffChipFlash_clock_scale=scale, OffChipFlash_read_latency=100) for scale in (0.5, 1))
    # Two bursts of 64 bytes come back every 100 cycles, whatever the port could carry.
    cycles = slow["bytes_off_chip_flash_total_read"] / (2 * 64) * 100
    # A stream that does not start on a burst boundary takes one burst more, and there are two: weights and scales.
    assert slow["cycles_off_chip_flash_access"] == fast["cycles_off_chip_flash_access"]
    assert cycles <= fast["cycles_off_chip_flash_access"] <= cycles + 2 * 100 / 2
    assert slow["bound"] == "Off-chip Flash latency"


def test_a_slow_port_limits_bandwidth():
    net = Net((1, 2048))
    net.dense(net.input, 64)
    row = only_pass(net, OffChipFlash_clock_scale=1 / 32)
    assert row["cycles_off_chip_flash_access"] == row["bytes_off_chip_flash_total_read"] * 32 // 8
    assert row["bound"] == "Off-chip Flash bandwidth"
