"""What ExecuTorch does on the CPU that TFLite Micro does not."""

from collections.abc import Collection
from dataclasses import replace

from npuperf.cost.cpu import CpuWork
from npuperf.graph import Graph, Operator
from npuperf.schedule import Calls, Schedule


def copied_bytes(graph: Graph, on_cpu: Collection[Operator]) -> int:
    """A delegate has a scratch of its own, and so copies each tensor that passes between the CPU and the NPU."""
    on_npu = [operator for operator in graph.operators if operator not in on_cpu]
    made = {*graph.inputs, *(tensor for operator in on_cpu for tensor in operator.outputs)}
    wanted = {*graph.outputs, *(tensor for operator in on_cpu for tensor in operator.inputs)}
    inwards = made.intersection(tensor for operator in on_npu for tensor in operator.inputs)
    outwards = {tensor for operator in on_npu for tensor in operator.outputs if tensor in wanted}
    return sum(tensor.size_bytes for tensor in inwards | outwards)


def under_executorch(schedule: Schedule, copied_bytes: int) -> Schedule:
    passes = (step._replace(cpu_work=_own_loops(step.cpu_work)) if step.cpu_work else step for step in schedule.passes)
    delegates = CpuWork(dispatch=len(schedule.run_starts), copy_byte=copied_bytes)
    return replace(schedule, passes=tuple(passes), calls=Calls("executorch_invoke_time", delegates))


def _own_loops(work: CpuWork) -> CpuWork:
    return work._replace(
        executorch_convert=work.convert, executorch_nonlinear=work.nonlinear, convert=0, dequantise=0, nonlinear=0
    )
