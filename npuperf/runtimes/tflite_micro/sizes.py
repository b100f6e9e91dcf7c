"""The two numbers that firmware needs: the tensor arena to give the interpreter, and the size of the model file."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, lru_cache, partial
from math import prod
from typing import NamedTuple

from npuperf.graph import DType, Graph, Operator, Tensor
from npuperf.graph.compiled import NPU_RUN, all_operators, npu_run, operands_of
from npuperf.hardware import Area
from npuperf.runtimes.tflite_micro.head import ALIGNMENT_BYTES, aligned, head_bytes
from npuperf.runtimes.tflite_micro.kernels import ADDRESS_BYTES, MicroBuild, persistent_bytes, scratch_bytes
from npuperf.schedule import ArenaParts, Schedule
from npuperf.schedule.liveness import live_bytes

# Measured on a desktop, and in the logs of 32-bit boards: the interpreter's allocators; its record of each tensor; and
# the fuller records of the network's inputs and outputs.
_INTERPRETER_POINTERS = 64
_TENSOR_POINTERS = 3
_INPUT_OR_OUTPUT_POINTERS = 13
# Allowances, checked only in the totals of whole networks.
_SUBGRAPH_BYTES = 24
_VARIABLE_BYTES = 48
# Shape arithmetic is folded here, but runs there. This is the record of its dearest kind, a strided slice.
_FOLDED_OPERATOR_BYTES = 184
# What the interpreter borrows from the head, while it plans the head: for each tensor, and for each that it places.
_LISTING_BYTES = 32
_PLACING_BYTES = 40
# Fitted to 94 files that Vela 5.2.0 wrote: the flatbuffer's own tables, and those of each tensor and operator.
_FILE_BYTES = 520
_FILE_TENSOR_BYTES = 84
_FILE_OPERATOR_BYTES = 62
# A scale and a zero point.
_FILE_CHANNEL_BYTES = 12


class MicroSizes:
    """For one model. Its schedules differ in few of the things that the sizes depend on, so those are kept."""

    def __init__(self, graph: Graph, build: MicroBuild) -> None:
        self._graph, self._build = graph, build
        self._as_it_is = cache(partial(_as_it_is, graph, build))
        self._compiled = lru_cache(maxsize=16)(partial(_compiled, graph, build))

    def of(self, schedule: Schedule, arena: Area) -> tuple[int, int, ArenaParts]:
        """The tensor arena, the size of the file, and what is in the arena."""
        footprint = schedule.footprint
        # The interpreter plans the tensor that stands for the cache too, although the driver then uses another memory.
        planned = max(footprint.working_bytes.get(area, 0) for area in (Area.SRAM, arena))
        if self._graph.is_compiled or not schedule.run_starts:
            arena_bytes, file_bytes, parts = self._as_it_is()
            # Scratch that lies in the tensors' gaps adds nothing.
            is_larger = arena_bytes - parts.interpreter_bytes > planned
            return arena_bytes, file_bytes, parts if is_larger else ArenaParts(parts.interpreter_bytes)
        on_cpu = _cpu_operators(self._graph, schedule)
        compiled = self._compiled(tuple(on_cpu.values()), len(schedule.run_starts), arena)
        heads = [(planned + compiled.address_bytes, ArenaParts(0))]
        held = [
            (aligned(one.size_bytes), one.first_pass, one.last_pass)
            for one in schedule.allocations
            if one.area is arena
        ]
        in_use = live_bytes(held, len(schedule.passes)) if on_cpu else []
        for index, operator in on_cpu.items():
            if scratch := sum(map(aligned, scratch_bytes(self._build, operator))):
                # Until its last run, the NPU's part of the arena is one tensor, with no gaps to use. After that the
                # compiler decides where the live tensors lie, and as much again is allowed for gaps below them.
                live = in_use[index] if index > max(schedule.run_starts) else planned
                below = min(planned, 2 * live)
                parts = ArenaParts(0, scratch, operator.type_name, below < planned, max(below - live, 0))
                heads.append((below + scratch, parts))
        head, parts = max(heads)
        arena_bytes = compiled.own.arena_bytes(head)
        stored = footprint.npu_constant_bytes + footprint.command_stream_bytes
        return arena_bytes, stored + compiled.file_bytes, parts._replace(interpreter_bytes=arena_bytes - head)


class _Own(NamedTuple):
    """What the interpreter borrows from the head while it plans, and what it keeps in the tail."""

    planning_bytes: int
    tail_bytes: int

    def arena_bytes(self, head_bytes: int) -> int:
        # The arena need not start on a boundary.
        return aligned(max(head_bytes, self.planning_bytes) + self.tail_bytes) + ALIGNMENT_BYTES


class _Compiled(NamedTuple):
    own: _Own
    # The scratch in which a run lists the addresses of its operands.
    address_bytes: int
    # Without the NPU's constants and commands.
    file_bytes: int


def _as_it_is(graph: Graph, build: MicroBuild) -> tuple[int, int, ArenaParts]:
    head = head_bytes(graph, partial(scratch_bytes, build))
    arena_bytes = _own_bytes(graph, build, 0).arena_bytes(head)
    users = (operator for operator in graph.operators if operator.builtin != NPU_RUN)
    scratch, user = max(((sum(scratch_bytes(build, one)), one.type_name) for one in users), default=(0, ""))
    return arena_bytes, graph.file_bytes or _file_bytes(graph), ArenaParts(arena_bytes - head, scratch, user)


def _compiled(graph: Graph, build: MicroBuild, on_cpu: tuple[Operator, ...], npu_runs: int, arena: Area) -> _Compiled:
    """The compiler leaves the CPU's operators, and puts one operator for each run of the NPU between them.

    The listings of LSTMs' states are only counted, since there can be millions.
    """
    run = npu_run("", b"", graph.inputs, graph.outputs, constant_bytes=0, arena_bytes=0)
    _, constants, scratch, npu_cache = operands_of(run)
    shared = (constants, scratch, npu_cache if arena is Area.SRAM else replace(npu_cache))
    runs = [replace(run, inputs=(_listed(), *shared, *graph.inputs)) for _ in range(npu_runs)]
    listings = sum(map(_state_listings, set(graph.operators).difference(on_cpu)))
    compiled = replace(graph, operators=(*on_cpu, *runs), file_bytes=None)
    address_bytes = sum(aligned(size_bytes + ADDRESS_BYTES * listings) for size_bytes in scratch_bytes(build, runs[0]))
    file_bytes = _file_bytes(compiled) + _FILE_TENSOR_BYTES * listings
    return _Compiled(_own_bytes(compiled, build, listings), address_bytes, file_bytes)


def _cpu_operators(graph: Graph, schedule: Schedule) -> dict[int, Operator]:
    """By their pass. Operators that share a name are taken in order."""
    if not schedule.cpu_operator_types:
        return {}
    named: dict[tuple[str, str], deque[Operator]] = defaultdict(deque)
    for operator in graph.operators:
        named[operator.name, operator.type_name].append(operator)
    return {
        index: waiting.popleft()
        for index, step in enumerate(schedule.passes)
        if step.fallback and (waiting := named[step.fallback.name, step.fallback.operator_type])
    }


def _listed() -> Tensor:
    """An operand of a run that takes no room of its own, but still needs its records."""
    return Tensor("", (), DType.UINT8)


def _state_listings(operator: Operator) -> int:
    """Vela lists an LSTM's two states among the run's operands for every time step, and twice more."""
    sequence = operator.input(0)
    if operator.builtin != "UNIDIRECTIONAL_SEQUENCE_LSTM" or not sequence:
        return 0
    return 2 * (prod(sequence.shape[:-1]) + 2)


def _tensors(graph: Graph, operators: Iterable[Operator]) -> set[Tensor]:
    found = {*graph.inputs, *graph.outputs}
    for operator in operators:
        found.update(filter(None, operator.inputs), operator.outputs)
        found.update(tensor for body in operator.bodies for tensor in body.inputs)
    return found


def _own_bytes(graph: Graph, build: MicroBuild, listings: int) -> _Own:
    operators = list(all_operators(graph))
    tensors = _tensors(graph, operators)
    state = [tensor.size_bytes for tensor in tensors if tensor.is_variable and tensor.arena_offset is None]
    resources = {
        operator.inputs[0]: value.size_bytes
        for operator in graph.operators
        if operator.builtin == "ASSIGN_VARIABLE" and (value := operator.input(1))
    }
    tensor_count, folded_operators = len(tensors) + listings, 0
    if graph.file_bytes is not None:
        tensor_count = max(tensor_count, graph.file_tensors)
        folded_operators = max(0, graph.file_operators - len(operators))
    buffers = sum(len(scratch_bytes(build, operator)) for operator in operators)
    placed = listings + sum(1 for tensor in tensors if tensor.size_bytes and not tensor.constant)
    planning = _LISTING_BYTES * (tensor_count + buffers) + _PLACING_BYTES * (placed + buffers)
    ends = len(graph.inputs) + len(graph.outputs)
    tail = (
        build.pointer_bytes
        * (_INTERPRETER_POINTERS + _TENSOR_POINTERS * tensor_count + _INPUT_OR_OUTPUT_POINTERS * ends)
        + _SUBGRAPH_BYTES * sum(len(operator.bodies) for operator in operators)
        + sum(map(persistent_bytes, operators))
        + _FOLDED_OPERATOR_BYTES * folded_operators
        + sum(map(aligned, state))
        + sum(_VARIABLE_BYTES + aligned(size_bytes) for size_bytes in resources.values())
    )
    return _Own(planning, tail)


def _file_bytes(graph: Graph) -> int:
    operators = list(all_operators(graph))
    tensors = _tensors(graph, operators)
    return (
        _FILE_BYTES
        + _FILE_OPERATOR_BYTES * len(operators)
        + sum(_FILE_TENSOR_BYTES + len(tensor.name) for tensor in tensors)
        + _FILE_CHANNEL_BYTES * sum(len(tensor.quantisation.scales) for tensor in tensors if tensor.quantisation)
        + sum({tensor.constant: aligned(tensor.size_bytes) for tensor in tensors if tensor.constant}.values())
    )
