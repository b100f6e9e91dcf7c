"""A graph as passes in running order, with the life of every buffer. Memory speeds and budgets play no part yet."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from npuperf.cost.transfers import Layout
from npuperf.cost.work import BRICK_CHANNELS, Engine, round_up
from npuperf.graph import Graph, Operator
from npuperf.hardware import Datapath
from npuperf.schedule.fusion import fuse
from npuperf.schedule.lowering import lower
from npuperf.schedule.passes import Buffer, Pass
from npuperf.schedule.support import Objection, place, prepare
from npuperf.schedule.support.kinds import VARIABLES

ALIGNMENT_BYTES = 16
_CPU_ONLY = Objection("The estimate is for the CPU alone.", "--cpu-only", "Leave the flag out to use the NPU.")


@dataclass(frozen=True)
class Life:
    """A buffer's size, and the passes between which it holds data."""

    size_bytes: int
    layout: Layout
    first: int
    last: int
    accesses: int
    # Seen by the caller or the CPU, or kept between inferences: it must be in the arena.
    is_pinned: bool
    # The input that an elementwise pass may overwrite with this buffer.
    overwrites: Buffer | None = None


@dataclass(frozen=True, eq=False)
class Program:
    graph: Graph
    passes: tuple[Pass, ...]
    passes_before_fusing: int
    # In the order in which they come to life. Constants are left out.
    lives: Mapping[Buffer, Life]
    objections: Mapping[Operator, Objection]
    # The same operators, and those inside their branches and loops that the NPU could not take either.
    cpu_operators: tuple[Operator, ...]

    def layout(self, buffer: Buffer) -> Layout:
        life = self.lives.get(buffer)
        return life.layout if life else Layout(False, buffer.volume.channels, buffer.element_bytes)

    def on_npu(self, index: int) -> bool:
        return 0 <= index < len(self.passes) and not self.passes[index].on_cpu


@lru_cache(maxsize=64)
def compile_program(graph: Graph, npu: Datapath, cpu_only: bool) -> Program:
    graph = prepare(graph, npu.support)
    objections = dict.fromkeys(graph.operators, _CPU_ONLY) if cpu_only else place(graph, npu.support)
    builder = lower(graph, _with_few_handovers(_as_needed(graph), objections), objections, npu)
    inputs, outputs = (
        [builder.view(tensor).buffer for tensor in tensors if not tensor.constant]
        for tensors in (graph.inputs, graph.outputs)
    )
    seen_by_cpu = {view.buffer for step in builder.passes if step.on_cpu for view in step.ifms + step.ofms}
    pinned = {*inputs, *outputs, *builder.persistent, *seen_by_cpu}
    passes = fuse(builder.passes, pinned, npu)
    lives = _lives(passes, [*inputs, *builder.persistent], [*outputs, *builder.persistent], pinned)
    # An activation that the file had already fused counts as a pass that was saved.
    activations = sum(op.attributes.get("fused_activation_function", "NONE") != "NONE" for op in graph.operators)
    on_cpu = list(objections)
    for operator in on_cpu:
        on_cpu += (inner for body in operator.bodies for inner in place(prepare(body, npu.support), npu.support))
    return Program(graph, tuple(passes), len(builder.passes) + activations, lives, objections, tuple(on_cpu))


def _as_needed(graph: Graph) -> list[Operator]:
    """Each operator just before the first one that needs it, which keeps tensors alive for the shortest time."""
    if any(operator.kind in VARIABLES for operator in graph.operators):
        # Reads and writes of a variable depend on their order in the file.
        return list(graph.operators)
    producer = {tensor: operator for operator in graph.operators for tensor in operator.outputs}
    wanted = [*(producer[tensor] for tensor in graph.outputs if tensor in producer), *graph.operators]
    stack = [(operator, False) for operator in reversed(wanted)]
    order: list[Operator] = []
    seen: set[Operator] = set()
    while stack:
        operator, is_ready = stack.pop()
        if is_ready:
            order.append(operator)
        elif operator not in seen:
            seen.add(operator)
            stack.append((operator, True))
            stack += ((producer[tensor], False) for tensor in operator.inputs if tensor in producer)
    return order


def _with_few_handovers(operators: Sequence[Operator], on_cpu: Collection[Operator]) -> list[Operator]:
    """The given order, except that each processor keeps going for as long as it has work that is ready."""
    readers: dict[int, list[int]] = defaultdict(list)
    waiting = []
    producer = {tensor: index for index, operator in enumerate(operators) for tensor in operator.outputs}
    for index, operator in enumerate(operators):
        sources = {producer[tensor] for tensor in operator.inputs if tensor in producer} - {index}
        waiting.append(len(sources))
        for source in sources:
            readers[source].append(index)
    ready: dict[bool, list[int]] = {False: [], True: []}
    for index in (index for index, count in enumerate(waiting) if not count):
        ready[operators[index] in on_cpu].append(index)
    order: list[Operator] = []
    side = True
    while ready[False] or ready[True]:
        side = side if ready[side] else not side
        index = heapq.heappop(ready[side])
        order.append(operators[index])
        for reader in readers[index]:
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready[operators[reader] in on_cpu], reader)
    return order


def _lives(
    passes: Sequence[Pass], from_start: Sequence[Buffer], to_end: Sequence[Buffer], pinned: Collection[Buffer]
) -> dict[Buffer, Life]:
    uses: dict[Buffer, list[int]] = defaultdict(list, {buffer: [0] for buffer in from_start})
    plain = set(pinned)
    for index, step in enumerate(passes):
        for view in step.ifms + step.ofms:
            uses[view.buffer].append(index)
            if not view.keeps_bricks:
                plain.add(view.buffer)
    for buffer in to_end:
        uses[buffer].append(max(len(passes) - 1, 0))

    lives = {}
    for buffer, indices in uses.items():
        if not buffer.is_constant:
            height, width, channels = buffer.volume
            stored_channels = channels if buffer in plain else round_up(channels, BRICK_CHANNELS)
            size_bytes = round_up(height * width * stored_channels * buffer.bits // 8, ALIGNMENT_BYTES)
            layout = Layout(buffer not in plain, channels, buffer.element_bytes)
            lives[buffer] = Life(size_bytes, layout, indices[0], indices[-1], len(indices), buffer in pinned)

    protected = {*from_start, *to_end}
    for index, step in enumerate(passes):
        if step.work.engine is Engine.ELEMENTWISE and step.ofm.is_whole and lives[step.ofm.buffer].first == index:
            output = lives[step.ofm.buffer]
            for view in step.ifms:
                life = lives.get(view.buffer)
                if life and life.last == index and view.buffer not in protected and view.volume == step.ofm.volume:
                    is_alike = (life.size_bytes, life.layout.bricked) == (output.size_bytes, output.layout.bricked)
                    if is_alike and view.buffer is not step.ofm.buffer:
                        lives[step.ofm.buffer] = replace(output, overwrites=view.buffer)
                        break
    return lives
