"""A grid of tiles, which share out a layer's rows and columns while their lanes share out its channels."""

from math import ceil, prod

from npuperf.backends.layerwise.layer import Layer
from npuperf.backends.layerwise.steps import Chain
from npuperf.hardware import Datapath
from npuperf.ops import count_macs


def _lanes(npu: Datapath) -> int:
    return npu.array.macs // (npu.array.cores * npu.array.ifm_lanes)


def channel_groups(channels: int, npu: Datapath) -> int:
    return ceil(channels / _lanes(npu))


def is_dense(layer: Layer) -> bool:
    """With one position there is only the channels to share out, so a tile needs no weights but those of its own."""
    return layer.rows * layer.columns == 1


def inflation(layer: Layer | None, npu: Datapath) -> float:
    """Every lane has a word of weights for each step, whether or not it has that many channels to work on."""
    if not layer or not layer.channels * layer.depth:
        return 1
    depth = ceil(layer.depth / npu.array.ifm_lanes) * npu.array.ifm_lanes
    return channel_groups(layer.channels, npu) * _lanes(npu) * depth / (layer.channels * layer.depth)


def array_cycles(step: Chain, npu: Datapath) -> float:
    array, first = npu.array, step.operators[0]
    if step.layer:
        return max(_layer_cycles(step.layer, npu), step.layer.macs / (array.macs * step.layer.rate(array)))
    if not (macs := count_macs(first)):
        return 0
    # A recurrent layer is a dense one at each step.
    tiles = min(channel_groups(first.outputs[0].shape[-1], npu), array.cores)
    return macs / (array.macs * tiles / array.cores)


def _layer_cycles(layer: Layer, npu: Datapath) -> float:
    # An output of a transposed convolution meets only the taps of its own phase.
    array, window = npu.array, ceil(prod(layer.kernel) / layer.upscale)
    if layer.is_per_channel:
        return ceil(layer.outputs / array.cores) * window / npu.tiles.tile_window_macs
    # Tiles that a small plane would leave idle take other output channels.
    parts = layer.rows * layer.columns * channel_groups(layer.channels, npu)
    steps = window * ceil(layer.depth / array.ifm_lanes) / layer.rate(array)
    return ceil(parts / array.cores) * steps / npu.tiles.tile_efficiency


def broadcast_cycles(step: Chain, npu: Datapath) -> float:
    """Tiles that share out positions all need all the weights, which pass them on one bus."""
    if not step.layer or is_dense(step.layer) or not (rate := npu.tiles.broadcast_bytes_per_cycle):
        return 0
    return step.constant_bytes(npu.array) / rate
