"""Operators, and the graphs that they form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import Any

from npuperf.graph.kinds import Dialect, Kind
from npuperf.graph.tensor import Tensor
from npuperf.graph.what_if import WhatIf

# Every rule is looked up by it, many times over.
_kind = lru_cache(maxsize=4096)(Kind)


@dataclass(frozen=True, eq=False)
class Operator:
    """One node. The kinds that the scheduler knows have TFLite's builtin names, operand order and NHWC layouts."""

    # Its name in `dialect`.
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
    dialect: Dialect = Dialect.TFLITE
    # What kept it from being converted to TFLite's builtins, as in "4 groups".
    obstacle: str = ""

    @property
    def key(self) -> Kind:
        return _kind(self.dialect, self.kind)

    @property
    def builtin(self) -> str:
        """The kind as back ends know it. Empty for an operator that could not be converted from another dialect."""
        return self.kind if self.dialect is Dialect.TFLITE else ""

    @property
    def type_name(self) -> str:
        return self.source_type or self.kind

    def input(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None


class Toolchain(StrEnum):
    """The way by which a graph reaches an NPU, which decides its placement and the runtime around it."""

    TFLITE = "tflite"
    TOSA = "tosa"
    EXECUTORCH = "executorch"


@dataclass(frozen=True, eq=False)
class Graph:
    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    # In an order in which they can run.
    operators: tuple[Operator, ...]
    # What was assumed on the way here, for the user to read.
    notes: tuple[str, ...] = ()
    # False while the operators still have another dialect's names and layouts.
    is_canonical: bool = True
    # An NPU's compiler has settled its placement and its schedule: see graph/compiled.py.
    is_compiled: bool = False
    # The size of the file that it was read from, if a device can run that file as it is.
    file_bytes: int | None = None
    # How many that file holds, with those that are unused or have been folded away.
    file_tensors: int = 0
    file_operators: int = 0
    toolchain: Toolchain = Toolchain.TFLITE
    # The .ini keys, such as memory_mode, that a compiled file says it was compiled with.
    compiled_for: Mapping[str, str] = field(default_factory=dict)
    # Changes that are still to be made, once it is in the back ends' vocabulary.
    what_if: WhatIf = field(default_factory=WhatIf)
    # The batch is this many times the graph's own. They may run together, or one after another.
    copies: int = 1
    # The operators of a .tflite file, where calls have since been written out or the arithmetic on shapes folded.
    stored_operators: tuple[Operator, ...] = ()
    # For a PyTorch export, the release that would deploy it. Each lowers some operators in another way.
    executorch_version: tuple[int, int] = (1, 6)
