"""Graph to graph: what a converter would do before deployment."""

from typing import Literal

from npuperf.graph import Graph

Precision = Literal["int8", "int16", "as-is"]


def deployable(graph: Graph, precision: Precision = "int8") -> Graph:
    return graph
