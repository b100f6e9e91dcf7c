"""What firmware must provide where the runtime is not TFLite Micro's."""

from collections.abc import Iterable

from npuperf.graph import Graph, Toolchain
from npuperf.hardware import Area
from npuperf.runtimes.tflite_micro.head import aligned
from npuperf.schedule import Allocated, Schedule
from npuperf.schedule.liveness import live_bytes


def sizes_through_tosa(graph: Graph, schedule: Schedule, arena: Area) -> tuple[int, int]:
    """The working memory, and the size of the program."""
    footprint = schedule.footprint
    stored = footprint.npu_constant_bytes + footprint.command_stream_bytes + footprint.cpu_constant_bytes
    if graph.is_compiled or graph.toolchain is Toolchain.TOSA:
        return footprint.working_bytes.get(arena, 0), graph.file_bytes or stored
    # ExecuTorch plans the tensors that the CPU sees. The NPU has a scratch apart, with its own copy of those it uses.
    on_cpu = [step.on_cpu for step in schedule.passes] or [True]
    held = [one for one in schedule.allocations if one.area is arena]
    planned = (one for one in held if any(on_cpu[at] for at in (one.first_pass, one.last_pass)))
    scratch = (one for one in held if not all(on_cpu[at] for at in (one.first_pass, one.last_pass)))
    return _peak_bytes(planned, len(on_cpu)) + _peak_bytes(scratch, len(on_cpu)), stored


def _peak_bytes(allocations: Iterable[Allocated], passes: int) -> int:
    return max(live_bytes([(aligned(one.size_bytes), one.first_pass, one.last_pass) for one in allocations], passes))
