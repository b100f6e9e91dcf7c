"""Cycles of a grid of tiles, which share out a layer's rows and columns while their lanes share out its channels."""

from math import ceil, prod

from npuperf.backends.layerwise.layer import Layer
from npuperf.hardware import Datapath


def layer_cycles(layer: Layer, npu: Datapath) -> float:
    # An output of a transposed convolution meets only the taps of its own phase.
    array, window = npu.array, ceil(prod(layer.kernel) / layer.upscale)
    lanes = array.macs // (array.cores * array.ifm_lanes)
    positions = layer.rows * layer.columns
    least_cycles = layer.macs / (array.macs * layer.rate(array))
    if layer.is_per_channel:
        return max(ceil(layer.outputs / array.cores) * window / npu.tiles.tile_window_macs, least_cycles)
    # Tiles that a small plane would leave idle take other output channels.
    parts = positions * ceil(layer.channels / lanes)
    steps = window * ceil(layer.depth / array.ifm_lanes) / layer.rate(array)
    return max(ceil(parts / array.cores) * steps / npu.tiles.tile_efficiency, least_cycles)
