"""Calls that stay in floats, and that ExecuTorch has no kernel for, as the kernels that its programs run instead."""

from dataclasses import replace
from typing import Any

from npuperf.graph import Dialect, DType, Graph, Operator, Tensor
from npuperf.ops.operands import operand
from npuperf.rewrites.constants import constant
from npuperf.rewrites.editing import Editor, edited


def with_portable_kernels(graph: Graph) -> Graph:
    return edited(graph, _square, _rms_norm, dialect=Dialect.ONNX)


def _number(value: float) -> Tensor:
    return constant(value, DType.FLOAT32)


def _square(_: Editor, call: Operator) -> list[Operator] | None:
    if (call.kind, call.type_name) != ("Mul", "aten.square"):
        return None
    return [replace(call, kind="Pow", inputs=(call.input(0), _number(2)))]


def _rms_norm(_: Editor, norm: Operator) -> list[Operator] | None:
    if norm.kind != "RMSNormalization":
        return None
    value, gain, steps = operand(norm, 0), norm.input(1), list[Operator]()
    axes = range(len(value.shape))[norm.attributes["axis"] :]
    reduced = tuple(1 if axis in axes else size for axis, size in enumerate(value.shape))

    def step(kind: str, *inputs: Tensor, is_reduced: bool = False, **options: Any) -> Tensor:
        result = Tensor(value.name, reduced if is_reduced else value.shape, DType.FLOAT32)
        steps.append(replace(norm, kind=kind, inputs=inputs, outputs=(result,), attributes=options))
        return result

    mean = step("ReduceMean", step("Pow", value, _number(2)), is_reduced=True, axes=tuple(axes))
    factor = step("Pow", step("Add", mean, _number(1e-5), is_reduced=True), _number(-0.5), is_reduced=True)
    scaled = step("Mul", value, factor)
    if gain:
        step("Mul", scaled, gain)
    return [*steps[:-1], replace(steps[-1], outputs=norm.outputs[:1])]
