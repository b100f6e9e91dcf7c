"""The mechanisms by which a real systolic array differs from the stall-free one."""

import pytest
from builders import Net

import npuperf

ROWS = COLUMNS = 16
# To fill the array with weights and to drain it, beside the positions that stream through.
FILL = 2 * ROWS + COLUMNS - 2


def layer(size, inputs, outputs, kernel=1, stride=1):
    net = Net((1, size, size, inputs))
    net.conv(net.input, outputs, kernel, stride)
    return net.graph()


def only_pass(graph, **settings):
    shape = {"array_rows": ROWS, "array_columns": COLUMNS, "local_ram_bytes": "256KiB", "arena_cache_size": 0}
    (row,) = npuperf.estimate(graph, npuperf.load_config("systolic.ini", **shape | settings)).pass_rows
    return row


@pytest.mark.parametrize(("kernel_first", "folds"), [(True, 2), (False, 9)])
def test_a_kernel_that_is_not_packed_takes_a_fold_for_each_position(kernel_first, folds):
    """Three channels at nine positions are 27 rows."""
    row = only_pass(layer(8, 3, 16, 3), kernel_first=kernel_first)
    assert row["cycles_npu"] == folds * (FILL + 64) - 1


def test_an_output_stationary_array_streams_its_kernel_and_has_nothing_to_pack():
    row = only_pass(layer(8, 3, 16, 3), dataflow="output_stationary", kernel_first=False)
    assert row["cycles_npu"] == 64 // ROWS * (ROWS + COLUMNS + 27 - 2) - 1


@pytest.mark.parametrize(("size", "apart"), [(8, 64), (2, ROWS)])
def test_overlapped_folds_follow_as_soon_as_their_weights_are_in(size, apart):
    row = only_pass(layer(size, 64, 32), overlapped_folds=True)
    assert row["cycles_npu"] == FILL + size * size + (4 * 2 - 1) * apart - 1


@pytest.mark.parametrize(("room", "places"), [("128KiB", 1), ("32KiB", 4), ("16KiB", 8)])
def test_room_for_sums_limits_the_positions_of_a_fold(room, places):
    """Two blocks of 32 x 32 x 16 sums take 128 KiB. The weights are read, and loaded, at each place."""
    row = only_pass(layer(32, 16, 16), accumulator_ram_bytes=room)
    assert row["cycles_npu"] == places * (FILL + 1024 // places - 1)
    assert row["bytes_dram_weights_read"] == places * 16 * (16 + 10)


def test_inputs_cannot_use_the_room_for_sums():
    """Two pieces of 16 channels at 128 positions fill 4 KiB."""
    row = only_pass(layer(32, 16, 16), accumulator_ram_bytes="1MiB", local_ram_bytes="4KiB")
    assert 64 < row["block_config_height"] * row["block_config_width"] <= 128


def test_room_for_sums_takes_the_area_of_any_local_ram():
    sizes = ({"accumulator_ram_bytes": "256KiB"}, {"local_ram_bytes": "512KiB"})
    apart, shared = (npuperf.estimate(layer(8, 16, 16), npuperf.load_config("systolic.ini", **one)) for one in sizes)
    assert apart.summary["area"] == shared.summary["area"]


def test_blocks_with_the_most_positions_read_the_input_once_for_each_depth():
    row = only_pass(layer(16, 64, 64), accumulator_ram_bytes="32KiB", positions_first=True)
    assert (row["bytes_dram_weights_read"], row["bytes_dram_feature_map_read"]) == (64 * (64 + 10), 4 * 256 * 64)


def test_an_array_can_stand_still_while_its_weights_come():
    """At a byte a cycle, the weights take longer than the array or the feature maps do."""
    slow = {"Dram_bandwidth": "1GB/s", "weight_stream_bytes": 1024, "ifm_block_channels": 256}
    graph, weights = layer(8, 256, 32, 3), 256 * 32 * 9
    row = only_pass(graph, overlapped_weight_loads=False, **slow)
    assert row["cycles_total"] >= row["cycles_npu"] + weights > only_pass(graph, **slow)["cycles_total"]


@pytest.mark.parametrize(("strided_reads", "side"), [(False, 15), (True, 8)])
@pytest.mark.parametrize("dataflow", ["weight_stationary", "block"])
def test_a_dma_reads_what_a_stride_steps_over_unless_it_can_skip(dataflow, strided_reads, side):
    row = only_pass(layer(16, 32, 16, stride=2), dataflow=dataflow, strided_reads=strided_reads)
    assert row["bytes_dram_feature_map_read"] == side * side * 32


def test_each_position_of_a_strided_read_is_a_transfer_of_its_own():
    """One at a time, they take a round trip each, although four would fit in a burst."""
    one_at_a_time = {"Dram_max_reads": 1, "Dram_read_latency": 1000, "turnaround_cycles": 0}
    row = only_pass(layer(16, 32, 16, stride=2), strided_reads=True, **one_at_a_time)
    # The weights, scales and commands take a few more.
    assert 8 * 8 <= row["cycles_dram_access"] / 1000 <= 8 * 8 + 10
