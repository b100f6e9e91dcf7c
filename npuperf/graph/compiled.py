"""A run of an Ethos-U as an operator of a compiled graph, whichever file format it came in."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from npuperf.errors import ModelError
from npuperf.graph.operator import Graph, Operator
from npuperf.graph.tensor import Constant, DType, Tensor

NPU_RUN = "ethos-u"
# The attribute in which a run holds its `SourceLayers`, if it has any.
SOURCE_LAYERS = "source_layers"


class SourceLayer(NamedTuple):
    name: str
    # Which of the compiler's steps for that layer a kernel is part of, and how much that step writes.
    step: str
    output_elements: int | None


class SourceLayers(NamedTuple):
    """What the compiler's debug database lists: for each command stream, likeliest first, the kernels by offset."""

    path: str
    streams: tuple[Mapping[int, SourceLayer], ...]


class RunOperands(NamedTuple):
    """What a run takes before its own inputs. Runs may share the last three, and the last two may be one tensor."""

    commands: Tensor
    constants: Tensor
    arena: Tensor
    cache: Tensor

    @property
    def payload(self) -> bytes:
        values = self.commands.values()
        if values is None:
            raise ModelError("its Ethos-U command stream is empty. Copy or compile the model again")
        return values.tobytes()


MEMORY_INPUTS = slice(2, 4)
FIRST_DATA_INPUT = len(RunOperands._fields)


def operands_of(run: Operator) -> RunOperands:
    operands = [tensor for tensor in run.inputs[:FIRST_DATA_INPUT] if tensor]
    if len(operands) < FIRST_DATA_INPUT:
        raise ModelError(f"its {NPU_RUN} operator lacks its commands or its memory. Compile it with Vela 3.9 to 5.2")
    return RunOperands(*operands)


def npu_run(
    name: str,
    payload: bytes,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    *,
    constant_bytes: int,
    arena_bytes: int,
) -> Operator:
    """For a format in which each run has constants of its own, and the cache's size follows from the commands."""
    words = np.frombuffer(payload, np.uint8)
    commands = Tensor(f"{name} commands", words.shape, DType.UINT8, constant=Constant(lambda: words))
    constants = Tensor(f"{name} constants", (constant_bytes,), DType.UINT8, constant=Constant(None))
    arena = Tensor(f"{name} scratch", (arena_bytes,), DType.UINT8, is_variable=True, arena_offset=0)
    return Operator(NPU_RUN, (commands, constants, arena, arena, *inputs), tuple(outputs), name=name)


def all_operators(graph: Graph) -> Iterator[Operator]:
    """Those inside branches, loops and initialisers too."""
    for operator in graph.operators:
        yield operator
        for body in operator.bodies:
            yield from all_operators(body)


def npu_runs(graph: Graph) -> list[Operator]:
    return [operator for operator in all_operators(graph) if operator.builtin == NPU_RUN]
