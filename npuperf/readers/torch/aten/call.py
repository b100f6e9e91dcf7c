"""One call of an ATen operator, and the means to restate it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np

from npuperf.graph import Constant, Dialect, DType, Operator, Shape, Tensor
from npuperf.ops.operands import require
from npuperf.readers.limits import MAX_GROWN_ELEMENTS, checked_shape
from npuperf.readers.torch.folding import Folder, in_type


class NoRestatementError(Exception):
    """This form of the operator has no counterpart, so it stays as it is."""


Restatement = Callable[["Call"], Tensor | Sequence[Tensor]]
RESTATEMENTS: dict[str, Restatement] = {}


def restates(names: str, namespace: str = "aten") -> Callable[[Restatement], Restatement]:
    def register(rule: Restatement) -> Restatement:
        RESTATEMENTS.update({f"{namespace}.{name}": rule for name in names.split()})
        return rule

    return register


def literal(values: Any, dtype: DType, name: str = "constant") -> Tensor:
    array = in_type(values, dtype)
    return Tensor(name, array.shape, dtype, constant=Constant(lambda: array))


@dataclass
class Call:
    # With its namespace and without its overload: aten.conv2d.
    kind: str
    name: str
    positional: Sequence[Any]
    named: Mapping[str, Any]
    # As the file states them.
    outputs: Sequence[Tensor]
    folder: Folder = field(default_factory=Folder)
    operators: list[Operator] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Of `operators`, the one that stands for outputs which only training reads.
    side_results: Operator | None = None

    @property
    def function(self) -> str:
        """The name that its forms share: add for add_, and permute for permute_copy."""
        name = self.kind.partition(".")[2]
        name = name.strip("_") if name.startswith("__") else name.removesuffix("_")
        return name if name in ("_to_copy", "index_copy", "_to_dim_order_copy") else name.removesuffix("_copy")

    @property
    def result(self) -> Tensor:
        return self.outputs[0]

    def get(self, position: int, name: str, default: Any = None) -> Any:
        value = self.positional[position] if position < len(self.positional) else self.named.get(name)
        return default if value is None else value

    def optional(self, position: int, name: str) -> Tensor | None:
        """A number in a tensor's place becomes a constant, of the type that the arithmetic is done in."""
        value = self.get(position, name)
        if value is None or isinstance(value, Tensor):
            return value
        beside = [one.dtype for one in (*self.positional, self.result) if isinstance(one, Tensor)]
        dtype = next((dtype for dtype in beside if dtype is not DType.BOOL), DType.BOOL)
        return literal(value, DType.FLOAT32 if isinstance(value, float) and not dtype.is_float else dtype)

    def tensor(self, position: int = 0, name: str = "self") -> Tensor:
        if (tensor := self.optional(position, name)) is None:
            raise ValueError(f"its argument '{name}' is missing")
        return tensor

    def axis(self, position: int, name: str = "dim", default: int = 0) -> int:
        return range(max(len(self.tensor().shape), 1))[int(self.get(position, name, default))]

    def sizes(self, position: int, name: str, default: int, axes: int) -> Shape:
        """One number for each axis of a window. A single one holds for all."""
        given = tuple(map(int, np.ravel(self.get(position, name, ())).tolist())) or (default,)
        return given * axes if len(given) == 1 else given

    def emit_all(
        self, kind: str, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor], **options: Any
    ) -> list[Tensor]:
        """One of ONNX's operators, with outputs like these."""
        fresh = tuple(Tensor(one.name, checked_shape(one.shape, one.name), one.dtype) for one in outputs)
        operator = Operator(kind, tuple(inputs), fresh, options, self.name, self.kind, dialect=Dialect.ONNX)
        if all(tensor.is_constant for tensor in inputs if tensor):
            known = tuple(replace(one, constant=self.folder.result_of(operator)) for one in fresh)
            operator = replace(operator, outputs=known)
        self.operators.append(operator)
        return list(operator.outputs)

    def emit(
        self,
        kind: str,
        inputs: Sequence[Tensor | None],
        shape: Shape | None = None,
        dtype: DType | None = None,
        **options: Any,
    ) -> Tensor:
        """By default its output is like the call's."""
        like = Tensor(self.result.name, self.result.shape if shape is None else shape, dtype or self.result.dtype)
        return self.emit_all(kind, inputs, [like], **options)[0]

    def combine(self, kind: str, *operands: Tensor | float, dtype: DType | None = None) -> Tensor:
        tensors = [one if isinstance(one, Tensor) else literal(one, self.result.dtype) for one in operands]
        return self.emit(kind, tensors, np.broadcast_shapes(*(tensor.shape for tensor in tensors)), dtype)

    def create(self, make: Callable[[], Any]) -> Tensor:
        """A result that needs no input, such as a range or a fill."""
        like = self.result
        load = lambda: np.broadcast_to(in_type(make(), like.dtype), like.shape)  # noqa: E731
        tensor = replace(like, constant=Constant(load if like.elements <= MAX_GROWN_ELEMENTS else None))
        self.operators.append(Operator("Constant", (), (tensor,), {}, self.name, self.kind, dialect=Dialect.ONNX))
        return tensor

    def reshaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        require(prod(shape) == tensor.elements, "it must keep the number of elements")
        return tensor if tensor.shape == shape else self.emit("Reshape", [tensor], shape, tensor.dtype)

    def transposed(self, tensor: Tensor, order: Sequence[int]) -> Tensor:
        require(sorted(order) == list(range(len(tensor.shape))), "it must name each axis once")
        shape = tuple(tensor.shape[axis] for axis in order)
        return self.emit("Transpose", [tensor], shape, tensor.dtype, perm=tuple(order))

    def sliced(self, tensor: Tensor, axis: int, span: slice) -> Tensor:
        kept = range(tensor.shape[axis])[span]
        if kept == range(tensor.shape[axis]):
            return tensor
        shape = (*tensor.shape[:axis], len(kept), *tensor.shape[axis + 1 :])
        options = {"axes": (axis,), "starts": (kept.start,), "ends": (kept.stop,), "steps": (kept.step,)}
        return self.emit("Slice", [tensor], shape, tensor.dtype, **options)

    def joined(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        first = parts[0]
        others = {(part.shape[:axis], part.shape[axis + 1 :]) for part in parts}
        require(len(others) == 1, "its inputs must differ in one axis only")
        shape = (*first.shape[:axis], sum(part.shape[axis] for part in parts), *first.shape[axis + 1 :])
        return first if len(parts) == 1 else self.emit("Concat", parts, shape, first.dtype, axis=axis)

    def stacked(self, parts: Sequence[Tensor], axis: int = 0) -> Tensor:
        return self.joined([self.reshaped(part, (*part.shape[:axis], 1, *part.shape[axis:])) for part in parts], axis)

    def updated(self, whole: Tensor, part: Tensor, places: Tensor | None = None) -> Tensor:
        """`whole` with some of its elements replaced by `part`."""
        return self.emit("ScatterND", [whole, places, part], whole.shape, whole.dtype)
