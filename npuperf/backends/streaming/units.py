"""How a layer maps onto the convolution units, and how long its streams then take."""

from math import ceil, prod
from typing import NamedTuple

from npuperf.backends.layerwise.layer import Layer
from npuperf.hardware import Datapath

# With fewer input channels than this, a second unit would have too little to do.
_LEAST_CHANNELS_A_UNIT = 8


class Mapping(NamedTuple):
    # The units read the input and multiply for this long.
    cycles: float
    # How often the whole input is read.
    sweeps: float = 1
    # Epochs that the layer takes. Each but the last leaves partial sums in memory for the next.
    rounds: int = 1


def mapped(layer: Layer, npu: Datapath) -> Mapping:
    array, pipeline = npu.array, npu.pipeline
    pieces = prod(ceil(size / array.max_kernel) for size in layer.kernel)
    least_cycles = layer.macs / (array.macs * layer.rate(array))
    if layer.is_per_channel:
        # Channels leave in the order in which they came, so they pass through one stream however many units there are.
        rounds = ceil(pieces / array.cores)
        return Mapping(max(layer.ifm.elements * rounds, least_cycles), rounds, rounds)
    groups = layer.ifm.shape[-1] / layer.depth if layer.kernel != (1, 1) else 1
    if layer.kernel == (1, 1):
        sweeps = ceil(layer.channels / pipeline.pointwise_filters)
        return Mapping(max(sweeps * layer.ifm.size_bytes / pipeline.stream_bytes_per_cycle, least_cycles), sweeps)

    # A unit holds one window for each of a few filters. The units of a chain share out windows and input channels.
    filters = array.macs // (array.cores * array.ifm_lanes)
    sweeps = ceil(layer.channels / groups / filters)
    row_bytes = layer.ifm.size_bytes // prod(layer.ifm.shape[:2]) / groups
    parts = pieces * ceil(row_bytes / pipeline.line_buffer_bytes)
    busy_units = min(array.cores, max(parts, pieces * (layer.depth // _LEAST_CHANNELS_A_UNIT)))
    # A transposed convolution is a plain one on an input that has been filled out with zeros.
    inputs = layer.ifm.elements * layer.upscale * sweeps * pieces / layer.rate(array)
    cycles = max(inputs * pipeline.window_cycles / busy_units, least_cycles)
    return Mapping(cycles, sweeps * ceil(pieces / array.cores), ceil(parts / array.cores))
