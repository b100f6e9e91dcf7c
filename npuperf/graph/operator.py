"""Operators, and the graphs that they form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from npuperf.graph.tensor import Tensor


@dataclass(frozen=True, eq=False)
class Operator:
    """One node. The kinds that the scheduler knows have TFLite's builtin names, operand order and NHWC layouts."""

    kind: str
    # None stands for an optional input that is left out.
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    # The operator's name in the file, else its first output's.
    name: str = ""
    # What the file calls this type of operator, where that is not `kind`.
    source_type: str = ""
    # Branches, loop bodies and initialisers.
    bodies: tuple["Graph", ...] = ()

    @property
    def type_name(self) -> str:
        return self.source_type or self.kind

    def input(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None


@dataclass(frozen=True, eq=False)
class Graph:
    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    # In an order in which they can run.
    operators: tuple[Operator, ...]
    # What was assumed on the way here, for the user to read.
    notes: tuple[str, ...] = ()
    # False while the operators still have ONNX's names and layouts.
    is_canonical: bool = True
