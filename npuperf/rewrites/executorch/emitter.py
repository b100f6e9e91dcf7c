"""Emits canonical operators with the layouts, and the float leftovers, that ExecuTorch gives."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import prod

from npuperf.graph import Dialect, Graph, Kind, Shape, Tensor
from npuperf.graph.kinds import aten, onnx
from npuperf.rewrites.conversion.emitter import CONVERTERS, Converter, Emitter, Value, plain
from npuperf.rewrites.conversion.products import swapped
from npuperf.rewrites.executorch.layouts import TO_CHANNELS_FIRST, TO_CHANNELS_LAST, Layouts
from npuperf.rewrites.tosa.rescales import STORED_ORDER

# The quantiser has no rule for these, so they stay in floats, on the CPU.
_FLOAT_KINDS = onnx("InstanceNormalization Mish ReduceProd Shrink Softplus")
_FLOAT_KINDS_IN_1_4 = _FLOAT_KINDS | onnx("BatchNormalization PRelu")
_FLOAT_CALLS = aten("""
    aten.adaptive_avg_pool1d aten.adaptive_max_pool1d aten.adaptive_max_pool2d aten.avg_pool1d aten.channel_shuffle
    aten.conv_transpose1d aten.log2 aten.log_sigmoid aten.max_pool1d aten.square aten.std aten.upsample_nearest1d
    aten.rms_norm aten._fused_rms_norm
""")
DECOMPOSITIONS: dict[Kind, Converter] = {}


class TorchEmitter(Emitter):
    def __init__(self, graph: Graph) -> None:
        super().__init__({*graph.outputs, *(tensor for operator in graph.operators for tensor in operator.inputs)})
        self.layouts, self.version = Layouts(graph), graph.executorch_version
        self.is_1_4 = self.version == (1, 4)
        self._recorded = 0
        self._floats: set[Tensor | None] = set()
        # What each stack was transposed from; and for each part of one, that and its place.
        self._stacks: dict[Tensor, Value] = {}
        self._parts: dict[Tensor, tuple[Value, dict[int, range]]] = {}
        self._reductions: dict[Hashable, Value] = {}

    def converter(self, kind: Kind) -> Converter | None:
        # A clamp takes its scale from the operator before it.
        follows_floats = kind in onnx("Relu Clip") and self.source.input(0) in self._floats
        float_kinds = _FLOAT_KINDS_IN_1_4 if self.is_1_4 else _FLOAT_KINDS
        if follows_floats or kind in float_kinds or Kind(Dialect.ATEN, self.source.type_name) in _FLOAT_CALLS:
            self._floats.update(self.source.outputs)
            return None
        return DECOMPOSITIONS.get(kind) or CONVERTERS.get(kind)

    def stored_as(self, value: Value, order: Shape | None = None) -> Tensor:
        """Axes of length 1 take no part in a transpose, unless it is one around a window."""
        order = plain(value.rank) if order is None else order
        permutation = tuple(map(value.order.index, order)) if len(order) == value.rank else ()
        long_axes = [axis for axis in permutation if value.tensor.shape[axis] != 1]
        # A batch of 1 is left in front, unless it alone makes the axes more than four.
        keeps_batch = permutation[:1] == (0,) and len(long_axes) != 4
        is_in_the_way = len(long_axes) + keeps_batch < len(permutation)
        if not is_in_the_way or long_axes == sorted(long_axes) or permutation in (TO_CHANNELS_FIRST, TO_CHANNELS_LAST):
            return super().stored_as(value, order)
        squeezed = self.reshape_stored(value.tensor, tuple(size for size in value.tensor.shape if size != 1))
        moved = super().stored_as(Value.of(squeezed), tuple(map(sorted(long_axes).index, long_axes)))
        return self.reshape_stored(moved, tuple(value.shape[axis] for axis in order))

    def in_plain_layout(self, tensor: Tensor) -> Value:
        value = self.value(tensor)
        if value.order == (0, 2, 1) and self.layouts.is_transposed_as_image(tensor):
            # A sequence is transposed as an image one row high.
            image = self.reshape_stored(value.tensor, (value.tensor.shape[0], 1, *value.tensor.shape[1:]))
            return Value.of(self.reshape_stored(self.stored_as(Value(image, TO_CHANNELS_LAST)), value.shape))
        if self.source.kind == "Reshape" and (moved := self._transposed_early(value) or self._to_be_shared(value)):
            return Value.of(self.reshape_stored(moved, value.shape))
        if self.source.kind == "Slice" and value.rank == 5 and not self.is_1_4:
            self._stacks[stack := self._stacked(value)] = value
            return Value.of(stack)
        return Value.of(self.stored_as(value))

    def _stacked(self, value: Value) -> Tensor:
        """Queries, keys and values, one after another. A batch of 1 stays in front, and does take part."""
        if value.order[0] != 1 or value.shape[1] != 1:
            return self.stored_as(value)
        return self.reshape_stored(super().stored_as(value, (1, 0, 2, 3, 4)), value.shape)

    def reduced(self, kind: str, value: Value, axes: Sequence[int]) -> Value:
        """A quantised norm states the sum of its input twice, and the program makes it once."""
        key = kind, value.tensor, value.order, tuple(axes)
        if self.is_1_4 or key not in self._reductions:
            self._reductions[key] = super().reduced(kind, value, axes)
        return self._reductions[key]

    def windowed(self, value: Value, windows: dict[int, range]) -> Value:
        part = super().windowed(value, windows)
        if value.tensor in self._stacks and list(windows) == [0]:
            self._parts[part.tensor] = self._stacks[value.tensor], windows
        return part

    def _transposed_early(self, keys: Value) -> Tensor | None:
        """The transpose of keys for a product goes back past their split into heads, or their cut from a stack."""
        if self.is_1_4 or keys.rank != 4:
            return None
        part = self._parts.get(self._before_reshape.get(keys.tensor, keys.tensor))
        if part and keys.order == (0, 1, 3, 2) and keys.tensor.shape[1:] == part[0].shape[2:]:
            stack, windows = part
            return self.windowed(Value.of(self._stacked(swapped(stack))), windows).tensor
        if keys.order == (0, 3, 1, 2) and keys.shape[0] == 1:
            _, tokens, heads, width = keys.tensor.shape
            return self.stored_as(Value(self.reshape_stored(keys.tensor, (1, tokens, heads * width)), (0, 2, 1)))
        return None

    def _to_be_shared(self, heads: Value) -> Tensor | None:
        """Heads that get an axis along which to be repeated are transposed with that axis."""
        if self.is_1_4 or heads.order != (0, 2, 1, 3) or self.result.shape != (1, heads.shape[1], 1, *heads.shape[2:]):
            return None
        return super().stored_as(Value(self.reshape_stored(heads.tensor, (1, *heads.tensor.shape)), (0, 2, 3, 1, 4)))

    def as_matrices(self, value: Value) -> Value:
        """With one axis for all but the last two."""
        stored = self._transposed_early(value) or self.stored_as(value)
        return Value.of(self.reshape_stored(stored, (prod(value.shape[:-2]), *value.shape[-2:])))

    def record_layout(self) -> None:
        """An operator that one NPU turns down later needs its feature maps back in PyTorch's layout."""
        order = self.value(self.source.outputs[0]).order if self.source.outputs else ()
        for at in range(self._recorded, len(self.operators)):
            operator = self.operators[at]
            if order != plain(len(order)) and operator.kind not in ("TRANSPOSE", "RESHAPE"):
                self.operators[at] = replace(operator, attributes={**operator.attributes, STORED_ORDER: order})
        self._recorded = len(self.operators)
