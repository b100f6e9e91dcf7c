"""Format-neutral tensors, operators and graphs."""

from npuperf.graph.operator import Graph, Operator
from npuperf.graph.tensor import Constant, DType, Quantisation, Shape, Tensor

__all__ = ["Constant", "DType", "Graph", "Operator", "Quantisation", "Shape", "Tensor"]
