"""How a layer maps onto the convolution units, and how long its streams then take."""

from math import ceil, inf, prod
from typing import NamedTuple

from npuperf.backends.layerwise.layer import Layer
from npuperf.hardware import Datapath

# With fewer input channels than this, a second unit would have too little to do.
_LEAST_CHANNELS_A_UNIT = 8
# Each unit's share of a position's channels starts on a word.
_WORD_CHANNELS = 4
# It takes this many units to use all that a stream delivers.
_UNITS_A_STREAM = 4


class Mapping(NamedTuple):
    # The units read the input and multiply for this long.
    cycles: float
    # How often the whole input is read.
    sweeps: float = 1
    # Epochs that the layer takes. Each but the last leaves partial sums in memory for the next.
    rounds: int = 1
    # The channels of one position that are read together, and that are written together.
    read_channels: float = inf
    written_channels: float = inf
    # The weights as they are stored, over their own size.
    inflation: int = 1


def equal_batch(count: int, most: int) -> int:
    """The largest batch, up to `most`, that cuts `count` into equal parts: an epoch has one set-up for them all."""
    return next(size for size in range(max(min(count, most), 1), 0, -1) if count % size == 0)


def mapped(layer: Layer, npu: Datapath) -> Mapping:
    plan = _depthwise if layer.is_per_channel else _pointwise if layer.kernel == (1, 1) else _windowed
    mapping = plan(layer, npu)
    return mapping._replace(cycles=max(mapping.cycles, layer.macs / (npu.array.macs * layer.rate(npu.array))))


def _filters_a_unit(npu: Datapath) -> int:
    return npu.array.macs // (npu.array.cores * npu.array.ifm_lanes)


def _pieces(layer: Layer, npu: Datapath) -> list[int]:
    """Along each axis of the kernel."""
    return [ceil(size / npu.array.max_kernel) for size in layer.kernel]


def _depthwise(layer: Layer, npu: Datapath) -> Mapping:
    """A batch of channels runs as a plain convolution whose weights are zero off the diagonal.

    Channels leave in the order in which they came, so they pass through one stream however many units there are.
    """
    rows, columns = _pieces(layer, npu)
    rounds = ceil(rows * columns / npu.array.cores)
    batch = equal_batch(layer.channels, _filters_a_unit(npu) // rows)
    return Mapping(layer.ifm.elements * rows * columns, rounds, rounds, batch, batch, inflation=batch)


def _pointwise(layer: Layer, npu: Datapath) -> Mapping:
    """The units share out the input channels. Those that are left take further filters, from the same stream."""
    cores, pipeline = npu.array.cores, npu.pipeline
    sharing = 1 if layer.depth % _WORD_CHANNELS else equal_batch(layer.depth // _WORD_CHANNELS, _UNITS_A_STREAM)
    filters = equal_batch(layer.channels, pipeline.pointwise_filters)
    batches = layer.channels // filters
    sweeps = batches // equal_batch(batches, cores // sharing)
    bytes_per_cycle = pipeline.stream_bytes_per_cycle * min(sharing, cores) / _UNITS_A_STREAM
    return Mapping(sweeps * layer.ifm.size_bytes / bytes_per_cycle, sweeps, written_channels=filters)


def _windowed(layer: Layer, npu: Datapath) -> Mapping:
    """A unit holds one window for each of a few filters. The units of a chain share out windows and input channels."""
    array, pipeline, pieces = npu.array, npu.pipeline, prod(_pieces(layer, npu))
    groups = max(layer.ifm.shape[-1] // layer.depth, 1)
    filters = equal_batch(layer.channels // groups, _filters_a_unit(npu))
    sweeps = layer.channels / groups / filters
    row_parts = ceil(layer.ifm.size_bytes // prod(layer.ifm.shape[:2]) / groups / pipeline.line_buffer_bytes)
    on_windows = min(array.cores, pieces)
    on_channels = min(array.cores // on_windows, max(row_parts, layer.depth // _LEAST_CHANNELS_A_UNIT))
    # One unit alone takes an input a cycle, so channels are shared out only where that is faster.
    input_cycles = min(pipeline.window_cycles / on_channels, 1) * pieces / on_windows
    # A transposed convolution is a plain one on an input that has been filled out with zeros.
    cycles = layer.ifm.elements * layer.upscale * sweeps * input_cycles / layer.rate(array)
    rounds = ceil(pieces * row_parts / array.cores)
    return Mapping(cycles, sweeps * ceil(pieces / array.cores), rounds, written_channels=filters)
