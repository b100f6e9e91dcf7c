"""A schedule and its parts. They know no graph, file format or NPU family."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.cpu import CpuWork
from npuperf.cost.cpu_memory import CpuAccess
from npuperf.hardware import Area
from npuperf.hardware.validation import WorkKind
from npuperf.schedule.job import Job
from npuperf.schedule.words import Words


@dataclass(frozen=True)
class Fallback:
    """An operator that runs on the CPU, and why."""

    name: str
    operator_type: str
    input_shapes: tuple[tuple[int, ...], ...]
    output_shapes: tuple[tuple[int, ...], ...]
    rule: str
    found: str
    remedy: str
    # 0 until it has been timed.
    seconds: float = 0


@dataclass(frozen=True)
class Allocated:
    """A feature map or buffer at its address, from its first pass to its last."""

    name: str
    kind: str
    area: Area
    offset_bytes: int
    size_bytes: int
    first_pass: int
    last_pass: int


class PassShape(NamedTuple):
    """How a pass is cut up, for the reader. Nothing is timed from it."""

    engine: str
    ifm_shape: str
    ofm_shape: str
    streaming_strategy: str = ""
    kernel: str = ""
    micro_block: str = ""
    block_config_height: int = 0
    block_config_width: int = 0
    block_config_input_channels: int = 0
    block_config_output_channels: int = 0
    repeats: int = 1
    cascade: int = 0
    stripe_height: int = 0
    encoded_weight_bytes: int = 0


class ScheduledPass(NamedTuple):
    """One row of the per-pass table: a layer on the NPU, or an operator on the CPU."""

    name: str
    operator_types: tuple[str, ...]
    shape: PassShape
    nn_macs: int = 0
    # The NPU's MACs, with a 16-bit one counted as two; and the cycles that they would take at its peak rate.
    byte_macs: int = 0
    peak_rate_cycles: float = 0
    # Both are set on the CPU, and neither on the NPU.
    cpu_work: CpuWork | None = None
    fallback: Fallback | None = None
    cpu_accesses: tuple[CpuAccess, ...] = ()
    # On the NPU. They decide how sure the time is, and the price of a MAC.
    kinds: tuple[WorkKind, ...] = ()
    largest_map_bytes: int = 0

    @property
    def on_cpu(self) -> bool:
        return self.cpu_work is not None


class Footprint(NamedTuple):
    # Feature maps and buffers in each memory, gaps between them included.
    working_bytes: Mapping[Area, int]
    original_weight_bytes: int
    encoded_weight_bytes: int
    # Encoded weights, scales, tables and constant feature maps.
    npu_constant_bytes: int
    cpu_constant_bytes: int
    command_stream_bytes: int
    # What to give the interpreter, its own memory included, and the file that it runs. None for other runtimes.
    tensor_arena_bytes: int | None = None
    model_file_bytes: int | None = None
    # None where each weight was one byte.
    weight_count: int | None = None

    @property
    def stored_bytes(self) -> int:
        return self.model_file_bytes or self.npu_constant_bytes + self.cpu_constant_bytes + self.command_stream_bytes


class ArenaParts(NamedTuple):
    """What an interpreter's arena holds beside the tensors, when it is fullest."""

    interpreter_bytes: int
    scratch_bytes: int = 0
    # The type of the CPU operator whose scratch that is.
    scratch_user: str = ""
    # Whether that operator runs after the NPU has finished, so that no smaller plan makes the arena smaller.
    is_scratch_bound: bool = False
    # What is allowed for gaps that only the compiler's addresses can settle.
    allowance_bytes: int = 0


class Origin(StrEnum):
    """How much of a schedule is a prediction of what other tools will do."""

    COMPILED = "compiled"
    PLANNED = "planned"
    # The framework's own lowering is predicted too, before the compiler's.
    EXPORTED = "exported"


class Calls(NamedTuple):
    """What the runtime adds to the passes, beside `handover_time` for each run of the NPU."""

    # The host's key for the fixed time of an invoke.
    invoke_key: str = "invoke_time"
    # For all the runs together.
    work: CpuWork | None = None


class Verdict(NamedTuple):
    """Whether the board's NPU and runtime can run a model at all, whatever the sizes of its memories."""

    # Why they cannot.
    obstacles: tuple[str, ...] = ()
    # What is not known of them.
    doubts: tuple[str, ...] = ()

    @property
    def runs(self) -> bool | None:
        if self.obstacles:
            return False
        return None if self.doubts else True

    @property
    def reason(self) -> str:
        return "; ".join(self.obstacles)


@dataclass(frozen=True, eq=False)
class Schedule:
    network: str
    batch_size: int
    passes: tuple[ScheduledPass, ...]
    # In the order in which they are issued.
    jobs: tuple[Job, ...]
    allocations: tuple[Allocated, ...]
    footprint: Footprint
    passes_before_fusing: int
    npu_operators: int
    # One entry for each CPU operator, those inside branches and loops too.
    cpu_operator_types: tuple[str, ...]
    # What was assumed or is not modelled.
    notes: tuple[str, ...] = ()
    # The host calls it this many times for the batch. Its passes and jobs are those of one call.
    invocations: int = 1
    origin: Origin = Origin.PLANNED
    words: Words = field(default_factory=Words)
    verdict: Verdict = field(default_factory=Verdict)
    calls: Calls = field(default_factory=Calls)
    arena_parts: ArenaParts | None = None

    @cached_property
    def run_starts(self) -> frozenset[int]:
        """The passes for which the host starts the NPU."""
        on_cpu = [True, *[step.on_cpu for step in self.passes]]
        after_cpu = [index for index in range(len(self.passes)) if on_cpu[index] and not on_cpu[index + 1]]
        return frozenset(after_cpu) | {job.pass_index for job in self.jobs if job.starts_run}

    @cached_property
    def passes_by_kind(self) -> Mapping[WorkKind, list[int]]:
        passes: dict[WorkKind, list[int]] = {}
        for index, step in enumerate(self.passes):
            for kind in step.kinds:
                passes.setdefault(kind, []).append(index)
        return passes

    @cached_property
    def sizes_by_pass(self) -> Array:
        """Two rows: the bytes of the largest feature map, and of the weights."""
        return np.array(
            [
                [step.largest_map_bytes for step in self.passes],
                [step.shape.encoded_weight_bytes for step in self.passes],
            ],
            np.float64,
        )

    @property
    def sram_bytes(self) -> int:
        return self.footprint.working_bytes.get(Area.SRAM, 0)
