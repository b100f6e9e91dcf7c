"""What depends on the NPU, in a graph that goes through TOSA: ExecuTorch's partitions, and the RESCALEs that stay."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from npuperf.backends.support.operands import Operands
from npuperf.backends.support.rule import Objection
from npuperf.backends.support.tosa import OBJECTION, place_through_tosa
from npuperf.graph import DType, Graph, Operator, Shape, Tensor, Toolchain
from npuperf.hardware.support import Support
from npuperf.rewrites.constants import constant
from npuperf.rewrites.editing import noted, pruned, substituted
from npuperf.rewrites.tosa.rescales import STORED_ORDER, WIDENINGS


def prepared_through_tosa(graph: Graph, support: Support) -> Graph:
    objections = place_through_tosa(graph, support)
    if support.ignore_ops:
        graph = noted(
            graph, "Vela ignores --ignore-ops for TOSA; --set unsupported_operators=... asks what it would do"
        )
    if graph.toolchain is Toolchain.EXECUTORCH:
        partitions = _Partitions()
        operators = [new for one in graph.operators for new in partitions.around(one, objections.get(one))]
        if support.operator_rules == "ethos-u55":
            operators = [new for one in operators for new in _with_windows_gathered(one)]
        graph = pruned(substituted(graph, operators, partitions.stand_ins))
    elif support.operator_rules != "generic" and (types := sorted({one.type_name for one in objections})):
        graph = noted(
            graph,
            f"Vela has no CPU fallback for TOSA: it may refuse {', '.join(types)}, which is timed on the CPU here",
        )
    if support.operator_rules == "generic":
        return graph
    rescales = _Rescales(graph, is_u55=support.operator_rules == "ethos-u55")
    return replace(graph, operators=tuple(new for one in graph.operators for new in rescales.around(one)))


def _step(kind: str, near: Operator, inputs: list[Tensor], output: Tensor, source_type: str) -> Operator:
    return Operator(kind, tuple(inputs), (output,), {}, near.name, source_type)


def _with_windows_gathered(pool: Operator) -> list[Operator]:
    """For a maximum with a stride above 3, ExecuTorch first transposes each window's pixels to lie together."""
    if pool.builtin != "MAX_POOL_2D" or OBJECTION in pool.attributes or max((op := Operands(pool)).stride) <= 3:
        return [pool]
    (batch, rows, columns, channels), (height, width) = op.ofm.shape, op.kernel
    windows = replace(op.ifm, shape=(batch * rows, height, columns, width * channels))
    if windows.elements != op.ifm.elements:
        return [pool]
    gathered, stacked = replace(windows, shape=(batch * rows, columns, height, width * channels)), replace(op.ifm)
    return [
        _step("RESHAPE", pool, [op.ifm], windows, pool.source_type),
        _step("TRANSPOSE", pool, [windows, constant([0, 2, 1, 3])], gathered, pool.source_type),
        _step("RESHAPE", pool, [gathered], stacked, pool.source_type),
        replace(pool, inputs=(stacked,)),
    ]


class _Partitions:
    """An operator that the partitioner turns down runs in floats, in PyTorch's layout."""

    def __init__(self) -> None:
        self._plain: dict[Tensor, Tensor] = {}
        self._floats: dict[Tensor, Tensor] = {}
        self.stand_ins: dict[Tensor, Tensor] = {}

    def around(self, operator: Operator, objection: Objection | None) -> list[Operator]:
        if objection is None:
            plain = self._plain.get(operator.inputs[0] or operator.outputs[0]) if operator.kind == "TRANSPOSE" else None
            # A transpose back to PyTorch's layout cancels the one that follows a CPU operator.
            if plain and plain.shape == operator.outputs[0].shape:
                self.stand_ins[operator.outputs[0]] = plain
                return []
            return [operator]
        maps = [tensor for tensor in (*operator.inputs, *operator.outputs) if tensor and not tensor.is_constant]
        if not operator.builtin or operator.kind in ("QUANTIZE", "DEQUANTIZE") or not any(t.quantisation for t in maps):
            return [operator]
        before: list[Operator] = []
        after: list[Operator] = []
        inputs = tuple(tensor and self._read(operator, tensor, before) for tensor in operator.inputs)
        outputs = tuple(self._written(operator, tensor, after) for tensor in operator.outputs)
        options = {key: value for key, value in operator.attributes.items() if key != WIDENINGS} | {
            OBJECTION: objection
        }
        return [*before, replace(operator, inputs=inputs, outputs=outputs, attributes=options), *after]

    @staticmethod
    def _order(operator: Operator, tensor: Tensor) -> Shape:
        """Empty if the tensor already lies as PyTorch's does."""
        order: Shape = operator.attributes.get(STORED_ORDER, ())
        long_axes = [axis for axis, size in zip(order, tensor.shape, strict=False) if size > 1]
        return order if len(order) == len(tensor.shape) and long_axes != sorted(long_axes) else ()

    def _read(self, operator: Operator, tensor: Tensor, steps: list[Operator]) -> Tensor:
        if not tensor.quantisation or tensor.is_constant:
            return tensor
        if tensor not in self._floats:
            if (order := self._order(operator, tensor)) and tensor not in self._plain:
                back = np.argsort(order)
                self._plain[tensor] = replace(tensor, shape=tuple(tensor.shape[axis] for axis in back))
                steps.append(
                    _step("TRANSPOSE", operator, [tensor, constant(back)], self._plain[tensor], "aten.permute")
                )
            self._floats[tensor] = replace(tensor, dtype=DType.FLOAT32, quantisation=None)
            source = [self._plain.get(tensor, tensor)]
            steps.append(
                _step(
                    "DEQUANTIZE", operator, source, self._floats[tensor], "quantized_decomposed.dequantize_per_tensor"
                )
            )
        return self._floats[tensor]

    def _written(self, operator: Operator, tensor: Tensor, steps: list[Operator]) -> Tensor:
        if not tensor.quantisation:
            return tensor
        real, order = replace(tensor, dtype=DType.FLOAT32, quantisation=None), self._order(operator, tensor)
        plain = self._plain[tensor] = (
            replace(tensor, shape=tuple(tensor.shape[axis] for axis in np.argsort(order))) if order else tensor
        )
        steps.append(_step("QUANTIZE", operator, [real], plain, "quantized_decomposed.quantize_per_tensor"))
        if order:
            steps.append(_step("TRANSPOSE", operator, [plain, constant(order)], tensor, "aten.permute"))
        return real


class _Rescales:
    """Vela fuses the RESCALEs before an operator only if no other operator uses them."""

    def __init__(self, graph: Graph, is_u55: bool) -> None:
        self.is_u55 = is_u55
        self.uses = Counter(key for one in graph.operators for key in set(one.attributes.get(WIDENINGS, ())))
        self._wide: dict[Hashable, Tensor] = {}

    def around(self, operator: Operator) -> list[Operator]:
        keys = operator.attributes.get(WIDENINGS, ())
        if all(self.uses[key] == 1 for key in keys):
            return [operator]
        steps: list[Operator] = []
        for key, tensor in zip(keys, filter(None, operator.inputs), strict=False):
            if key not in self._wide:
                self._wide[key] = self._widened(operator, tensor, steps)
        inputs, (result,) = (*(self._wide[key] for key in keys), *operator.inputs[len(keys) :]), operator.outputs
        # A 32-bit product has no output scale; on the U55 no 32-bit arithmetic has.
        is_scaled = operator.kind == "SUM" or not (self.is_u55 or operator.kind == "MUL")
        if is_scaled or result.dtype.bits >= 32 or result.dtype is DType.BOOL:
            return [*steps, replace(operator, inputs=inputs)]
        wide = _as_wide(result)
        return [*steps, replace(operator, inputs=inputs, outputs=(wide,)), self._scaled(operator, wide, result)]

    def _widened(self, operator: Operator, tensor: Tensor, steps: list[Operator]) -> Tensor:
        if self.is_u55:
            # The zero point comes off in a pass of its own.
            steps.append(_step("ADD", operator, [tensor, constant(1, tensor.dtype)], _as_wide(tensor), "RESCALE"))
            tensor = steps[-1].outputs[0]
        steps.append(self._scaled(operator, tensor, _as_wide(tensor)))
        return steps[-1].outputs[0]

    def _scaled(self, operator: Operator, source: Tensor, result: Tensor) -> Operator:
        if self.is_u55:
            return _step("MUL", operator, [source, constant(2)], result, "RESCALE")
        return _step("QUANTIZE", operator, [source], result, "RESCALE")


def _as_wide(tensor: Tensor) -> Tensor:
    return Tensor(tensor.name, tensor.shape, DType.INT32)
