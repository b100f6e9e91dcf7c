"""A compiled graph as what one inference does: operators on the CPU, and decoded runs of the NPU."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from npuperf.backends.blocks.compiled.layers import DecodedPass, layers_of
from npuperf.backends.blocks.decoding import CommandStream, Target, decode
from npuperf.backends.blocks.decoding.addresses import ARENA, CACHE, CONSTANTS
from npuperf.backends.blocks.decoding.payload import damaged
from npuperf.errors import ModelError
from npuperf.graph import Graph, Operator
from npuperf.graph.compiled import NPU_RUN, SOURCE_LAYERS, npu_runs, operands_of
from npuperf.ops.counting import BRANCHES, bodies_run
from npuperf.ops.operands import describe

_MOST_STEPS = 20_000


class NpuCall(NamedTuple):
    stream: CommandStream
    layers: list[DecodedPass]


@dataclass(frozen=True, eq=False)
class Decoded:
    graph: Graph
    # Those of initialisers and of branches not taken too.
    runs: dict[Operator, NpuCall]
    # In running order, with each loop and branch that uses the NPU written out.
    steps: tuple[Operator, ...]
    # None if the compiler left everything to the CPU.
    target: Target | None
    # The NPU's own memory beside the arena; 0 if it works in the arena alone.
    cache_bytes: int
    notes: tuple[str, ...]


def decoded(graph: Graph) -> Decoded:
    runs, commands = {}, 0
    for operator in npu_runs(graph):
        runs[operator] = _run_of(operator, commands)
        commands += len(runs[operator].stream.issues)
    targets = sorted({run.stream.target for run in runs.values()})
    if len(targets) > 1:
        raise damaged(f"its parts are for different NPUs, {targets[0].name} and {targets[1].name}")
    notes: list[str] = []
    steps = tuple(islice(_steps(graph, runs, notes), _MOST_STEPS + 1))
    if len(steps) > _MOST_STEPS:
        raise ModelError(f"one inference takes over {_MOST_STEPS:,} steps. Estimate the body of its loop alone")
    if any(run.stream.has_branches for run in runs.values()):
        notes.append("the command stream has loops or branches, which depend on data: each command is timed once")
    cache_bytes = max((_cache_bytes(operator, run.stream) for operator, run in runs.items()), default=0)
    return Decoded(graph, runs, steps, targets[0] if targets else None, cache_bytes, tuple(dict.fromkeys(notes)))


def _run_of(operator: Operator, commands_before: int) -> NpuCall:
    operands = operands_of(operator)
    stream = decode(operands.payload, commands_before)
    for name, region, tensor in (("constants", CONSTANTS, operands.constants), ("arena", ARENA, operands.arena)):
        # Twice, since a sound stream may describe a last row that reaches past its tensor.
        if (extent := stream.extent_bytes(region)) > 2 * tensor.size_bytes + 4096:
            raise damaged(f"it reaches byte {extent:,} of the {name}, which have {tensor.size_bytes:,}")
    return NpuCall(stream, layers_of(stream, operator.attributes.get(SOURCE_LAYERS)))


def _cache_bytes(operator: Operator, stream: CommandStream) -> int:
    operands, extent = operands_of(operator), stream.extent_bytes(CACHE)
    return extent if operands.cache is operands.arena or not extent else operands.cache.size_bytes


def _steps(graph: Graph, runs: dict[Operator, NpuCall], notes: list[str]) -> Iterator[Operator]:
    def npu_commands(body: Graph) -> int:
        return sum(len(runs[run].stream.issues) for run in npu_runs(body))

    for operator in graph.operators:
        yield operator
        if operator.builtin == NPU_RUN or not holds_runs(operator):
            continue
        bodies = bodies_run(operator)
        if operator.key in BRANCHES:
            bodies = [(max(operator.bodies, key=npu_commands), 1)]
            notes.append(f"{describe(operator)} is taken to run the branch that gives the NPU more to do")
        elif operator.attributes.get("trip_count", 1) is None:
            notes.append(f"{operator.type_name} runs a number of times that depends on data, and one trip is timed")
        for trip in range(max((trips for _, trips in bodies), default=0)):
            for body in (body for body, trips in bodies if trip < trips):
                yield from _steps(body, runs, notes)


def holds_runs(operator: Operator) -> bool:
    return any(map(npu_runs, operator.bodies))
