"""Collects the passes that operators are lowered to, and knows where each tensor is stored."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from npuperf.cost.compression import WeightStatistics, assumed_statistics, weight_statistics
from npuperf.cost.work import BRICK_CHANNELS, Engine, OutputStep, Volume, Window, Work
from npuperf.graph import Constant, Graph, Operator, Shape, Tensor
from npuperf.hardware import Datapath
from npuperf.schedule.passes import Buffer, Fusion, Pass, Table, View, Weights, volume_of
from npuperf.schedule.support.operands import Operands

Rule = Callable[["Builder", Operands], None]
RULES: dict[str, Rule] = {}

# Up to this many channels, an elementwise pass gains by treating its data as full bricks.
_THIN_CHANNELS = 4
# Statistics need a pass over the values, so they are kept for as long as the model is.
_STATISTICS: WeakKeyDictionary[Constant, dict[Hashable, WeightStatistics]] = WeakKeyDictionary()


def lowers(*kinds: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(kinds, rule))
        return rule

    return register


class Builder:
    def __init__(self, graph: Graph, npu: Datapath, on_cpu: Iterable[Operator]) -> None:
        self.npu = npu
        self.passes: list[Pass] = []
        # Buffers that keep their contents from one inference to the next.
        self.persistent: list[Buffer] = []
        self.readers: dict[Tensor, list[Operator]] = defaultdict(list)
        for operator in graph.operators:
            for tensor in dict.fromkeys(filter(None, operator.inputs)):
                self.readers[tensor].append(operator)
        # Tensors that the caller or the CPU sees, which must be whole and plain NHWC.
        self.exposed = {*graph.inputs, *graph.outputs}
        self.exposed.update(tensor for operator in on_cpu for tensor in (*operator.inputs, *operator.outputs) if tensor)
        self.views: dict[Tensor, View] = {}
        self.operator: Operator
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
            values = tensor.values()
            known[key] = (
                assumed_statistics(shape)
                if values is None
                else weight_statistics(values.transpose(order).reshape(shape), zero_point)
            )
        return self._weights.setdefault((tensor.constant, key), Weights(known[key], tensor.size_bytes))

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
        table: Table | None = None,
        repeats: int = 1,
        fusion: Fusion = Fusion.NONE,
    ) -> View:
        if not ofm.volume.elements or not all(view.volume.elements for view in ifms):
            return ofm
        sparse = (
            weights is not None
            and engine is Engine.CONVOLUTION
            and self.npu.array.sparse_speedup > 1
            and weights.statistics.is_sparse
        )
        steps = (step, OutputStep.TABLE) if table else (step,)
        work = Work(
            engine, ifms[0].volume, ofm.volume, *windows, ifms[0].buffer.bits, ofm.buffer.bits, (steps,), sparse
        )
        # A constant of one element travels in the command stream.
        stored = tuple(view for view in ifms if not (view.buffer.is_constant and view.volume.elements == 1))
        self.passes.append(
            Pass(self.operator.name, (self.operator,), work, stored, (ofm,), weights, table, repeats, fusion=fusion)
        )
        return ofm

    def elementwise(
        self,
        step: OutputStep,
        *ifms: View,
        into: View | None = None,
        bits: int | None = None,
        table: Table | None = None,
        repeats: int = 1,
    ) -> View:
        ordered = sorted(ifms, key=lambda view: (-view.volume.elements, view.buffer.is_constant))
        ofm = into or self.scratch(ordered[0].volume, bits or ordered[0].buffer.bits)
        if step is not OutputStep.DIVIDE and any(view.buffer.bits >= 32 for view in ifms):
            step = OutputStep.WIDE
        *packed_ifms, packed_ofm = _packed([*ordered, ofm])
        self.add(Engine.ELEMENTWISE, packed_ifms, packed_ofm, step=step, table=table, repeats=repeats)
        return ofm

    def identity(
        self, source: View, target: View, fusion: Fusion = Fusion.NONE, table: Table | None = None, repeats: int = 1
    ) -> View:
        """Moves data through a 1x1 pooling, which can rescale, clamp and look up on the way."""
        self.add(Engine.POOL, [source], target, table=table, fusion=fusion, repeats=repeats)
        return target

    def copy(self, source: View, target: View) -> View:
        return self.identity(source, target, Fusion.COPY)


def part(view: View, volume: Volume, channel_offset: int = 0) -> View:
    return View(view.buffer, volume, view.keeps_bricks and channel_offset % BRICK_CHANNELS == 0)


def _packed(views: list[View]) -> list[View]:
    """Thin maps of one shape, seen as rows of full bricks."""
    volume = views[-1].volume
    rows, left_over = divmod(volume.elements, BRICK_CHANNELS)
    is_plain = all(view.volume.elements == 1 or (view.volume == volume and view.is_whole) for view in views)
    if volume.channels > _THIN_CHANNELS or left_over or not is_plain:
        return views
    width = next(width for width in range(min(rows, 32), 0, -1) if rows % width == 0) if rows else 1
    packed = Volume(rows // width, width, BRICK_CHANNELS)
    return [view.reshaped(packed) if view.volume == volume else view for view in views]
