"""The types that pass into and out of ONNX branches and loops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import onnx
from onnx import helper

from npuperf.graph import DType, Graph, Operator
from npuperf.ops.counting import bodies_run
from npuperf.ops.operands import known_values
from npuperf.readers.onnx.inference import tensor_type
from npuperf.readers.onnx.tensors import declared_shape

KINDS = ("If", "Loop", "Scan")
Type = onnx.TypeProto


def branch_types(operator: Operator, branches: Sequence[tuple[Graph, list[Type]]]) -> list[Type]:
    """Those of the dearer branch, which is the one that is counted."""
    ((dearer, _),) = bodies_run(replace(operator, bodies=tuple(body for body, _ in branches)))
    return dict(branches)[dearer]


def _with_axis(kind: Type, axis: int, size: int | None) -> Type:
    shape = declared_shape(kind)
    if shape is None:
        return Type()
    axis %= len(shape) + 1
    return helper.make_tensor_type_proto(kind.tensor_type.elem_type, [*shape[:axis], size, *shape[axis:]])


def _without_axis(kind: Type, axis: int) -> Type:
    shape = declared_shape(kind)
    kept = shape and [size for at, size in enumerate(shape) if at != axis % len(shape)]
    return helper.make_tensor_type_proto(kind.tensor_type.elem_type, kept)


@dataclass(frozen=True)
class Loop:
    """A Loop or a Scan, with the types of its inputs."""

    operator: Operator
    given: list[Type]
    opset: int

    @property
    def _is_batched_scan(self) -> bool:
        """The first version of Scan takes the sequences' lengths first, and has a batch axis on everything."""
        return self.operator.kind == "Scan" and self.opset < 9

    def _scanned(self) -> tuple[list[Type], list[tuple[Type, int]]]:
        """A Scan's states, and its sequences with the axis of each."""
        given = [_without_axis(kind, 0) for kind in self.given[1:]] if self._is_batched_scan else self.given
        sequences = given[-self.operator.attributes["num_scan_inputs"] :]
        axes = self.operator.attributes.get("scan_input_axes", (0,) * len(sequences))
        return given[: -len(sequences)], list(zip(sequences, axes, strict=True))

    def body_types(self) -> list[Type]:
        if self.operator.kind == "Loop":
            return [tensor_type(DType.INT64, ()), tensor_type(DType.BOOL, ()), *self.given[2:]]
        states, sequences = self._scanned()
        return [*states, *(_without_axis(kind, axis) for kind, axis in sequences)]

    def trip_count(self, body: Graph) -> int | None:
        steps = self._steps(body)
        return steps and steps * (self._batch() or 1) if self._is_batched_scan else steps

    def _batch(self) -> int | None:
        return _size(self.given[1], 0)

    def _steps(self, body: Graph) -> int | None:
        if self.operator.kind == "Scan":
            return _size(*self._scanned()[1][0])
        limit = known_values(self.operator, 0)
        copies = {op.outputs[0]: op.input(0) for op in body.operators if op.kind == "Identity"}
        again = body.outputs[0].values()
        never_breaks = body.inputs[1] in (body.outputs[0], copies.get(body.outputs[0])) or (
            again is not None and again.all()
        )
        if known_values(self.operator, 1) == [False]:
            return 0
        return max(limit[0], 0) if limit and (never_breaks or self.operator.input(1) is None) else None

    def result_types(self, body: Graph, results: list[Type]) -> list[Type]:
        if self.operator.kind == "Loop":
            states, results = self.given[2:], results[1:]
        else:
            states = self._scanned()[0]
        # A state that changes shape from trip to trip has no one shape at the end.
        finals = [
            new if declared_shape(new) == declared_shape(old) else Type()
            for old, new in zip(states, results, strict=False)
        ]
        stacked = results[len(states) :]
        axes = self.operator.attributes.get("scan_output_axes", (0,) * len(stacked))
        types = [*finals, *(_with_axis(kind, at, self._steps(body)) for kind, at in zip(stacked, axes, strict=True))]
        return [_with_axis(kind, 0, self._batch()) for kind in types] if self._is_batched_scan else types


def _size(kind: Type, axis: int) -> int | None:
    shape = declared_shape(kind)
    size = shape[axis] if shape else None
    return size if isinstance(size, int) else None
