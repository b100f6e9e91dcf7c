"""A graph as passes in running order, with the life of every buffer. Memory speeds and budgets play no part yet."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

from npuperf.backends.blocks.abilities import Abilities
from npuperf.backends.blocks.datapath.work import BRICK_CHANNELS, Engine, Volume, round_up
from npuperf.backends.blocks.habits import Habits
from npuperf.backends.blocks.lowering import lower
from npuperf.backends.blocks.passes import Buffer, Pass, View
from npuperf.backends.blocks.planning.fusion import absorbed, chained
from npuperf.backends.blocks.planning.ordering import in_running_order
from npuperf.backends.support import Objection, place, prepare
from npuperf.graph import Graph, Operator
from npuperf.rewrites.signatures import as_its_signatures_say
from npuperf.schedule.liveness import live_bytes

ALIGNMENT_BYTES = 16
_CPU_ONLY = Objection("The estimate is for the CPU alone.", "--cpu-only", "Leave the flag out to use the NPU.")


class Storage(NamedTuple):
    """The compiler's options on where feature maps lie."""

    overwrites_inputs: bool = True
    cpu_alignment_bytes: int = ALIGNMENT_BYTES


class Life(NamedTuple):
    """A buffer's size, and the passes between which it holds data."""

    buffer: Buffer
    size_bytes: int
    is_bricked: bool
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
    habits: Habits
    passes: tuple[Pass, ...]
    passes_before_fusing: int
    # In the order in which they come to life. Constants are left out.
    lives: Mapping[Buffer, Life]
    objections: Mapping[Operator, Objection]
    # The same operators, and those inside their branches and loops that the NPU could not take either.
    cpu_operators: tuple[Operator, ...]

    def is_bricked(self, buffer: Buffer) -> bool:
        return buffer in self.lives and self.lives[buffer].is_bricked

    def on_npu(self, index: int) -> bool:
        return index in self._on_npu

    @cached_property
    def _on_npu(self) -> frozenset[int]:
        return frozenset(index for index, step in enumerate(self.passes) if not step.on_cpu)

    @cached_property
    def runs(self) -> tuple[tuple[int, ...], ...]:
        """The passes of each run of the NPU."""
        return tuple(tuple(run) for on_npu, run in groupby(range(len(self.passes)), self.on_npu) if on_npu)

    @cached_property
    def heights(self) -> tuple[int, ...]:
        return tuple(step.work.ofm.height for step in self.passes)

    @cached_property
    def operands(self) -> tuple[tuple[Buffer, ...], ...]:
        """Each pass's feature maps, without its constants."""
        each = (dict.fromkeys(view.buffer for view in step.ifms + step.ofms) for step in self.passes)
        return tuple(tuple(buffer for buffer in buffers if buffer in self.lives) for buffers in each)

    @cached_property
    def operand_bytes(self) -> tuple[int, ...]:
        return tuple(sum(self.lives[buffer].size_bytes for buffer in buffers) for buffers in self.operands)

    @cached_property
    def reads_previous(self) -> tuple[bool, ...]:
        """Whether each pass reads what the NPU wrote in the pass before."""
        return tuple(
            self.on_npu(index - 1) and any(view.buffer is self.passes[index - 1].ofm.buffer for view in step.ifms)
            for index, step in enumerate(self.passes)
        )

    @cached_property
    def reads_as_written(self) -> tuple[bool, ...]:
        """Whether it does so in the shape in which that was written."""
        return tuple(
            self.reads_previous[index] and _reads_as_written(step, self.passes[index - 1].ofm)
            for index, step in enumerate(self.passes)
        )

    @cached_property
    def live_bytes(self) -> tuple[int, ...]:
        """The whole feature maps that are live during each pass, if none overwrites another."""
        held = [(life.size_bytes, life.first, life.last) for life in self.lives.values()]
        return tuple(live_bytes(held, len(self.passes)))

    @cached_property
    def needed_bytes(self) -> tuple[int, ...]:
        """The same, less the room that is saved by overwriting."""
        needed = list(self.live_bytes)
        for life in self.lives.values():
            needed[life.first] -= life.size_bytes if life.overwrites else 0
        return tuple(needed)


def compile_program(graph: Graph, npu: Abilities, cpu_only: bool, storage: Storage) -> Program:
    if npu.habits.trusts_signatures and not cpu_only:
        graph = as_its_signatures_say(graph)
    graph = prepare(graph, npu.support)
    objections = dict.fromkeys(graph.operators, _CPU_ONLY) if cpu_only else place(graph, npu.support)
    builder = lower(graph, objections, npu)
    inputs, outputs = (
        [builder.view(tensor).buffer for tensor in tensors if not tensor.constant]
        for tensors in (graph.inputs, graph.outputs)
    )
    seen_by_cpu = {view.buffer for step in builder.passes if step.on_cpu for view in step.ifms + step.ofms}
    pinned = {*inputs, *outputs, *builder.persistent, *seen_by_cpu}
    passes = chained(in_running_order(absorbed(builder.passes, pinned), outputs), pinned, npu)
    pinned |= _held_between_runs(passes)
    lives = _lives(passes, [*inputs, *builder.persistent], [*outputs, *builder.persistent], pinned, storage, npu.habits)
    # An activation that the file had already fused counts as a pass that was saved.
    activations = sum(op.attributes.get("fused_activation_function", "NONE") != "NONE" for op in graph.operators)
    on_cpu = list(objections)
    for operator in on_cpu:
        on_cpu += (inner for body in operator.bodies for inner in place(prepare(body, npu.support), npu.support))
    before_fusing = len(builder.passes) + activations
    return Program(graph, npu.habits, tuple(passes), before_fusing, lives, objections, tuple(on_cpu))


def _reads_as_written(step: Pass, written: View) -> bool:
    return any(view.buffer is written.buffer and view.frame == written.frame for view in step.ifms)


def _held_between_runs(passes: Sequence[Pass]) -> set[Buffer]:
    """What one run of the NPU leaves for another is a tensor of the model, like those that the CPU sees."""
    runs: dict[Buffer, set[int]] = defaultdict(set)
    for run, step in zip(accumulate(step.on_cpu for step in passes), passes, strict=True):
        for view in step.ifms + step.ofms:
            runs[view.buffer].add(run)
    return {buffer for buffer, seen_in in runs.items() if len(seen_in) > 1}


def _lives(
    passes: Sequence[Pass],
    from_start: Sequence[Buffer],
    to_end: Sequence[Buffer],
    pinned: Collection[Buffer],
    storage: Storage,
    habits: Habits,
) -> dict[Buffer, Life]:
    uses: dict[Buffer, list[int]] = defaultdict(list, {buffer: [0] for buffer in from_start})
    plain, frames = set(pinned), dict[Buffer, Volume]()
    for index, step in enumerate(passes):
        for buffer in step.holds:
            uses[buffer].append(index)
        for view in step.ifms + step.ofms:
            uses[view.buffer].append(index)
            if not view.keeps_bricks or frames.setdefault(view.buffer, view.frame)[1:] != view.frame[1:]:
                plain.add(view.buffer)
    for buffer in to_end:
        uses[buffer].append(max(len(passes) - 1, 0))

    lives = {}
    for buffer, indices in uses.items():
        if not buffer.is_constant:
            frame = frames.get(buffer, buffer.volume)
            shapes = (buffer.volume, frame) if habits.sizes_maps_by_model_shape else (frame,)
            elements = buffer.volume.elements if buffer in plain else max(map(_elements_in_bricks, shapes))
            size_bytes = round_up(
                elements * buffer.bits // 8, storage.cpu_alignment_bytes if buffer in pinned else ALIGNMENT_BYTES
            )
            lives[buffer] = Life(
                buffer, size_bytes, buffer not in plain, indices[0], indices[-1], len(indices), buffer in pinned
            )
    return _with_overwriting(lives, passes, {*from_start, *to_end}) if storage.overwrites_inputs else lives


def _with_overwriting(lives: dict[Buffer, Life], passes: Sequence[Pass], protected: set[Buffer]) -> dict[Buffer, Life]:
    """A pass that works an element at a time writes over an input that no other pass reads, unless it is a chain."""
    readers = Counter(buffer for step in passes for buffer in {view.buffer for view in step.ifms})
    for index, step in enumerate(passes):
        is_by_element = step.work.engine is Engine.ELEMENTWISE or step.operation == "ACTIVATION"
        is_in_step = is_by_element and step.ofm_order == "HWC"
        if step.links or not (is_in_step and step.ofm.is_whole and lives[step.ofm.buffer].first == index):
            continue
        output = lives[step.ofm.buffer]
        for view in step.ifms:
            buffer, life = view.buffer, lives.get(view.buffer)
            if life and life.last == index and readers[buffer] == 1 and buffer not in protected:
                is_alike = (life.size_bytes, life.is_bricked) == (output.size_bytes, output.is_bricked)
                if is_alike and view.volume == step.ofm.volume and buffer is not step.ofm.buffer:
                    lives[step.ofm.buffer] = output._replace(overwrites=buffer)
                    break
    return lives


def _elements_in_bricks(volume: Volume) -> int:
    return volume.height * volume.width * round_up(volume.channels, BRICK_CHANNELS)
