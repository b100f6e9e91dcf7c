"""Collects the passes that operators are lowered to, and knows where each tensor is stored."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import NamedTuple, TypedDict, Unpack
from weakref import WeakKeyDictionary

import numpy as np

from npuperf.backends.blocks.abilities import Abilities
from npuperf.backends.blocks.datapath.compression import WeightStatistics, assumed_statistics, weight_statistics
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, OutputStep, Volume, Window, Work, ceil_div
from npuperf.backends.blocks.passes import Buffer, Fusion, LookupTable, Pass, View, Weights, volume_of
from npuperf.backends.support.kinds import LSTM, WEIGHTED
from npuperf.backends.support.operands import Operands
from npuperf.errors import ModelError
from npuperf.graph import Constant, Graph, Operator, Shape, Tensor
from npuperf.hardware.rates import rate_for
from npuperf.ops import lstm
from npuperf.ops.operands import present
from npuperf.readers.limits import MAX_PASSES, check_count

Lowering = Callable[["Builder", Operands], None]
LOWERINGS: dict[str, Lowering] = {}

# With fewer channels than this, an elementwise pass treats its data as full bricks.
_THIN_CHANNELS = 8
# A kernel is costed piece by piece. This is far above any vocabulary, and makes a damaged shape fail quickly.
_LONGEST_WINDOW = 2**22
# Statistics need a pass over the values, so they are kept for as long as the model is.
_STATISTICS: WeakKeyDictionary[Constant, dict[Hashable, WeightStatistics]] = WeakKeyDictionary()


def lowers(*kinds: str) -> Callable[[Lowering], Lowering]:
    def register(rule: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(kinds, rule))
        return rule

    return register


class Traits(TypedDict, total=False):
    """The fields of a pass that most leave alone."""

    fusion: Fusion
    holds: tuple[Buffer, ...]
    can_stripe: bool
    is_unrolled: bool
    padding: tuple[int, int]
    ofm_order: str
    operation: str
    upscales_with_zeros: bool
    rescales_operand: bool


class Transposed(NamedTuple):
    source: View
    shape: Shape
    order: Sequence[int]


class Builder:
    def __init__(self, graph: Graph, npu: Abilities, on_cpu: Iterable[Operator]) -> None:
        self.npu, self.habits = npu, npu.habits
        self.passes: list[Pass] = []
        # Buffers that keep their contents from one inference to the next.
        self.persistent: list[Buffer] = []
        # What was read from a variable. Its copy is never merged with another.
        self.states: set[Tensor] = set()
        self.readers: dict[Tensor, list[Operator]] = defaultdict(list)
        for operator in graph.operators:
            for tensor in dict.fromkeys(filter(None, operator.inputs)):
                self.readers[tensor].append(operator)
        # Tensors that the caller or the CPU sees, which must be whole and plain NHWC.
        self.exposed = {*graph.inputs, *graph.outputs}
        self.exposed.update(tensor for operator in on_cpu for tensor in (*operator.inputs, *operator.outputs) if tensor)
        self.views: dict[Tensor, View] = {}
        # Transposes that are left to their only reader, which transposes again.
        self.put_off: dict[Tensor, Transposed] = {}
        self.operator: Operator
        # All of that operator's. They are shared out afterwards if it has several passes.
        self.macs = 0
        self._constants: dict[Hashable, Buffer] = {}
        self._weights: dict[Hashable, Weights] = {}

    def view(self, tensor: Tensor) -> View:
        """Where the tensor is stored: in a buffer of its own, unless it was made an alias."""
        if tensor not in self.views:
            buffer = Buffer(tensor.name, volume_of(tensor.shape), tensor.dtype.bits)
            if tensor.is_variable:
                self.persistent.append(buffer)
            elif tensor.constant:
                buffer = self._constants.setdefault((tensor.constant, tensor.shape), replace(buffer, is_constant=True))
            self.views[tensor] = View.of(buffer)
        return self.views[tensor]

    def alias(self, tensor: Tensor, view: View) -> None:
        """Makes the tensor a name for existing storage; or a copy, where others could not read that storage."""
        if tensor in self.exposed and (not view.is_whole or view.buffer.is_constant):
            self.copy(view, self.view(tensor))
        else:
            self.views[tensor] = view

    def rename(self, view: View, tensor: Tensor) -> None:
        """Gives the view's elements, in their order, the tensor's shape."""
        volume = volume_of(tensor.shape)
        if not view.is_whole and volume[1:] != view.volume[1:]:
            # A slice has gaps between its rows, which another shape cannot step over.
            view = self.copy(view, self.scratch(view.volume, view.buffer.bits))
        self.alias(tensor, view.reshaped(volume))

    def scalar(self, bits: int) -> View:
        return self.constant("number", Volume(1, 1, 1), bits)

    def scratch(self, volume: Volume, bits: int) -> View:
        return View.of(Buffer(f"{self.operator.name} (scratch)", volume, bits))

    def constant(self, purpose: str, volume: Volume, bits: int) -> View:
        buffer = Buffer(f"{self.operator.name} ({purpose})", volume, bits, is_constant=True)
        return View.of(self._constants.setdefault((purpose, volume, bits), buffer))

    def weights(self, tensor: Tensor, arrange: Sequence[int] | None = None, shape: Shape = ()) -> Weights:
        """A constant as OHWI weights: its axes put in the order `arrange`, then reshaped to `shape`."""
        assert tensor.constant
        order = tuple(arrange or range(len(tensor.shape)))
        shape = shape or tuple(tensor.shape[axis] for axis in order)
        points = tensor.quantisation.zero_points if tensor.quantisation else ()
        zero_point = points if len(points) == shape[0] and any(points) else (points[:1] or (0,))
        key = (order, shape, zero_point)
        known = _STATISTICS.setdefault(tensor.constant, {})
        if key not in known:
            known[key] = _statistics(tensor, order, shape, zero_point)
        statistics = (
            known[key] if self.npu.coding.codes(tensor.dtype.bits) else replace(known[key], raw_bits=tensor.bits)
        )
        weights = Weights(statistics, tensor.size_bytes, original_count=tensor.elements)
        return self._weights.setdefault((tensor.constant, key), weights)

    def unit_weights(self, shape: Shape) -> Weights:
        """Weights that lowering makes up, all of one value."""
        if shape not in self._weights:
            self._weights[shape] = Weights(weight_statistics(np.ones((1, 1, 1, 64), np.int8)).part(shape), 0)
        return self._weights[shape]

    def add(
        self,
        engine: Engine,
        ifms: Sequence[View],
        ofm: View,
        *,
        windows: tuple[Window, Window] = (Window(), Window()),
        step: OutputStep = OutputStep.PLAIN,
        weights: Weights | None = None,
        table: LookupTable | None = None,
        repeats: int = 1,
        **traits: Unpack[Traits],
    ) -> View:
        if not ofm.volume.elements or not all(view.volume.elements for view in ifms):
            return ofm
        if (longest := max(window.size for window in windows)) > _LONGEST_WINDOW:
            raise ModelError(
                f"{self.operator.kind} '{self.operator.name}' works along an axis of {longest:,} elements, and the "
                f"limit is {_LONGEST_WINDOW:,}. Check the input shapes, or split that axis"
            )
        sparse = (
            weights is not None
            and engine is Engine.CONVOLUTION
            and self.npu.sparse_speedup > 1
            and weights.statistics.is_sparse
        )
        steps = (step, OutputStep.TABLE) if table else (step,)
        ifm_bits = max(view.buffer.bits for view in (ifms if engine is Engine.ELEMENTWISE else ifms[:1]))
        rate = self._stated_rate(ifm_bits) if engine in (Engine.CONVOLUTION, Engine.DEPTHWISE) else None
        work = Work(engine, ifms[0].volume, ofm.volume, *windows, ifm_bits, ofm.buffer.bits, (steps,), sparse, rate)
        stored = tuple(view for view in ifms if not self._is_in_register(view))
        operator = self.operator
        check_count(len(self.passes) + 1, MAX_PASSES, "passes once its operators are written out")
        self.passes.append(
            Pass(operator.name, (operator,), work, stored, (ofm,), weights, table, repeats, nn_macs=self.macs, **traits)
        )
        return ofm

    def _stated_rate(self, ifm_bits: int) -> float | None:
        if not self.npu.mac_rates:
            return None
        ifm, *others = (node := Operands(self.operator)).ifms
        if node.kind in WEIGHTED:
            others = [node.weights]
        elif node.kind == LSTM:
            others = present(self.operator, *lstm.GATE_MATRICES)
        is_own = others and ifm.dtype.bits == ifm_bits
        return rate_for(self.npu.mac_rates, ifm.dtype, others[0].operand_type) if is_own else None

    def _is_in_register(self, view: View) -> bool:
        return view.buffer.is_constant and view.volume.elements == 1 and view.buffer.bits <= self.habits.scalar_bits

    def elementwise(
        self,
        step: OutputStep,
        *ifms: View,
        into: View | None = None,
        bits: int | None = None,
        table: LookupTable | None = None,
        repeats: int = 1,
        **traits: Unpack[Traits],
    ) -> View:
        ordered = sorted(ifms, key=lambda view: (-view.volume.elements, view.buffer.is_constant))
        ofm = into or self.scratch(ordered[0].volume, bits or ordered[0].buffer.bits)
        if step is not OutputStep.DIVIDE and any(view.buffer.bits >= 32 for view in ifms):
            step = OutputStep.WIDE
        *packed_ifms, packed_ofm = self.packed([*ordered, ofm])
        self.add(Engine.ELEMENTWISE, packed_ifms, packed_ofm, step=step, table=table, repeats=repeats, **traits)
        return ofm

    def identity(
        self,
        source: View,
        target: View,
        fusion: Fusion = Fusion.NONE,
        table: LookupTable | None = None,
        repeats: int = 1,
    ) -> View:
        """Moves data through a 1x1 pooling, which can rescale, clamp and look up on the way."""
        can_stripe = not self.habits.copies_whole_maps
        self.add(Engine.POOL, [source], target, table=table, fusion=fusion, repeats=repeats, can_stripe=can_stripe)
        return target

    def packed(self, views: list[View]) -> list[View]:
        """Thin maps of one shape and of more than a brick, seen as rows of full bricks. The last view is the output."""
        volume = views[-1].volume
        if volume.channels >= _THIN_CHANNELS or volume.elements <= BRICK_CHANNELS:
            return views
        if self._is_written_into_larger_map(views[-1]):
            return views
        if not all(view.volume.elements == 1 or (view.volume == volume and view.is_whole) for view in views):
            return views
        return [view.reshaped(_in_bricks(volume.elements)) if view.volume == volume else view for view in views]

    def _is_written_into_larger_map(self, view: View) -> bool:
        results = (tensor for tensor in self.operator.outputs if self.views.get(tensor) == view)
        return any([reader.kind for reader in self.readers[tensor]] == ["CONCATENATION"] for tensor in results)

    def copy(self, source: View, target: View) -> View:
        return self.identity(source, target, Fusion.COPY)


@lru_cache(maxsize=1024)
def _in_bricks(elements: int) -> Volume:
    """The smallest prime factors make up a brick or more, and the others go to the height and the width in turn."""
    depth, factor = 1, 2
    rest: list[int] = []
    while elements > 1:
        if elements % factor:
            factor = factor + 1 if factor * factor < elements else elements
        elif depth < BRICK_CHANNELS:
            depth, elements = depth * factor, elements // factor
        else:
            rest, elements = [factor, *rest], elements // factor
    return Volume(prod(rest[::2]), prod(rest[1::2]), depth)


def _statistics(tensor: Tensor, order: Shape, shape: Shape, zero_point: tuple[int, ...]) -> WeightStatistics:
    if tensor.constant and tensor.constant.sample:
        sample = tensor.constant.sample().transpose(order)
        return weight_statistics(sample.reshape(len(sample), *shape[1:-1], -1)).part(shape)
    values = tensor.values()
    if values is None:
        return assumed_statistics(shape)
    if values.dtype.kind not in "iu":
        # Floats are not entropy-coded, so all that counts is where the zeros are.
        values, zero_point = (values != 0).astype(np.int8), (0,)
    return weight_statistics(values.transpose(order).reshape(shape), zero_point)


def stepped(view: View, volume: Volume, strides: Sequence[int]) -> View:
    """Every n-th row and column of a plain map."""
    (down, across), (_, width, channels) = strides, view.frame
    return View(view.buffer, volume, Volume(volume.height, ceil_div(width * down, across), channels * across), False)


def part(view: View, volume: Volume, channel_offset: int = 0) -> View:
    if volume == view.volume and not channel_offset:
        return view
    keeps_bricks = view.keeps_bricks and channel_offset % BRICK_CHANNELS == 0
    return View(view.buffer, volume, view.frame, keeps_bricks, view.first_channel + channel_offset)
