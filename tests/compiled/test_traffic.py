"""The bytes that commands move, against arithmetic done here."""

import pytest
from assembler import CONSTANTS, Assembler, Map, Memories, tensor_for, write_compiled

import npuperf

WEIGHT_BYTES = 256


@pytest.fixture
def moved(tmp_path):
    def summary_of(ifm, ofm, **options):
        code = Assembler("u55-128").conv(ifm, ofm, (CONSTANTS, 0, WEIGHT_BYTES), **options)
        ends = [tensor_for("in", ifm)], [tensor_for("out", ofm)]
        run = Memories(4096, 65536).run(code.payload(), *ends)
        return npuperf.estimate(write_compiled(tmp_path / "one.tflite", [run], *ends), "ethos-u55.ini").summary

    return summary_of


def bricks(address, *shape):
    return Map(address, shape, bricked=True)


def test_weights_and_scales_are_read_at_each_place_of_a_block(moved):
    summary = moved(bricks(0, 8, 8, 16), bricks(8192, 8, 8, 16), block=(4, 4, 16))
    assert summary["off_chip_flash_weight_read_bytes"] == 2 * 2 * (WEIGHT_BYTES + 16 * 10)


def test_neighbouring_blocks_both_read_the_input_that_they_share(moved):
    summary = moved(bricks(0, 8, 8, 16), bricks(8192, 8, 8, 16), kernel=3, pad=1, block=(4, 4, 16))
    # Each of the four blocks needs one more row and column; the other two sides are padding.
    assert summary["sram_feature_map_read_bytes"] == 4 * 5 * 5 * 16


@pytest.mark.parametrize(("channels", "readings"), [(64, 1), (128, 2)])
def test_the_input_is_read_again_for_each_block_in_depth_unless_it_is_still_held(moved, channels, readings):
    # Local RAM holds two slices of 32 channels.
    summary = moved(bricks(0, 4, 4, channels), bricks(8192, 4, 4, 32), block=(4, 4, 16))
    assert summary["sram_feature_map_read_bytes"] == readings * 4 * 4 * channels


def test_a_brick_moves_whole(moved):
    summary = moved(bricks(0, 4, 4, 16), bricks(8192, 4, 4, 20), block=(4, 4, 32))
    assert summary["sram_feature_map_write_bytes"] == 4 * 4 * 32


def test_a_plain_row_moves_in_whole_beats(moved):
    # Rows of 4 x 3 bytes start at 0, 12, 24 and 36, and each touches two beats of 8.
    summary = moved(Map(0, (4, 4, 3)), bricks(8192, 4, 4, 16), block=(4, 4, 16))
    assert summary["sram_feature_map_read_bytes"] == 4 * 2 * 8
