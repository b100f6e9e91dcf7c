"""Bounds on what a model may hold. They are far above real use, and make a damaged file fail quickly.

A model within them fits in a laptop's memory.
"""

from math import prod

from npuperf.errors import ModelError
from npuperf.graph import Graph, Shape
from npuperf.graph.compiled import NPU_RUN

# With every call of a function or subgraph written out.
MAX_OPERATORS = 200_000
MAX_TENSORS = 5 * MAX_OPERATORS
# An operator may become dozens of passes. To estimate one, or a command of a compiled file, takes up to 30 KiB.
MAX_PASSES = MAX_OPERATORS
MAX_COMMAND_BYTES = 2**26
MAX_NESTING = 16
MAX_RANK = 16
MAX_DIMENSION = 2**31 - 1
MAX_ELEMENTS = 2**48
# A constant that grows past this from smaller ones, by broadcasting or filling, is left without values.
MAX_GROWN_ELEMENTS = 2**26
# A C array takes about six characters for each byte of the model, and is held twice while it is read.
MAX_SOURCE_BYTES = 2**29
# A node of an export takes 2 to 4 KB of JSON, in about 100 values. Once parsed, a value takes up to 250 bytes.
MAX_JSON_BYTES = 2**27
MAX_JSON_VALUES = 4_000_000
# Of one entry that an archive holds compressed, and that may be a thousandth of this in the file.
MAX_UNPACKED_BYTES = 2**29


def check_count(number: int, limit: int, things: str) -> None:
    if number > limit:
        raise ModelError(f"it has more than {limit:,} {things}, which is the limit. Export a part of the network")


def check_size(size_bytes: int, limit_bytes: int, what: str, remedy: str) -> None:
    if size_bytes > limit_bytes:
        raise ModelError(f"{what} is over {limit_bytes // 2**20:,} MiB, which is the limit. {remedy}")


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise ModelError(
            f"its subgraphs or functions call themselves, or nest more than {MAX_NESTING} deep. Export a flatter model"
        )


def checked_shape(shape: Shape, name: str) -> Shape:
    if len(shape) > MAX_RANK:
        raise ModelError(f"tensor '{name}' has {len(shape)} axes, and the limit is {MAX_RANK}. Export the model again")
    if shape and (min(shape) < 0 or max(shape) > MAX_DIMENSION or prod(filter(None, shape)) > MAX_ELEMENTS):
        raise ModelError(
            f"tensor '{name}' has the impossible shape {'x'.join(map(str, shape))}: sizes run from 0 to 2^31 - 1, "
            "with at most 2^48 elements. Check the input shapes, or export the model again"
        )
    return shape


def check_order(graph: Graph) -> None:
    ready = set(graph.inputs)
    for operator in graph.operators:
        for tensor in operator.inputs:
            if tensor and not (tensor in ready or tensor.constant or tensor.is_variable):
                raise ModelError(
                    f"its graph has a cycle: {operator.kind} '{operator.name}' reads '{tensor.name}' before it is "
                    "computed. Export the model again"
                )
        for tensor in operator.outputs:
            # Several runs of the NPU may each write their part of one concatenation.
            if tensor in ready and not tensor.is_variable and operator.kind != NPU_RUN:
                raise ModelError(f"tensor '{tensor.name}' is written twice. Export the model again")
            ready.add(tensor)
