"""Format-neutral tensors, operators and graphs."""

from npuperf.graph.kinds import Dialect, Kind, Kinds
from npuperf.graph.operator import Graph, Operator, Toolchain
from npuperf.graph.tensor import Constant, DType, Quantisation, Shape, Tensor

__all__ = [
    "Constant",
    "DType",
    "Dialect",
    "Graph",
    "Kind",
    "Kinds",
    "Operator",
    "Quantisation",
    "Shape",
    "Tensor",
    "Toolchain",
]
