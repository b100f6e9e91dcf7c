"""An operator that falls back to the CPU, as counts of the work that the host's costs are stated for."""

from collections.abc import Collection, Iterator

from npuperf.cost.cpu import CpuWork
from npuperf.cost.work import Engine, Volume, Work
from npuperf.graph import Operator
from npuperf.ops import count
from npuperf.schedule.lowering.builder import Builder
from npuperf.schedule.passes import Pass
from npuperf.schedule.support import Objection

_CONVERSIONS = ("CAST", "DEQUANTIZE", "QUANTIZE")
_NO_VOLUME = Volume(0, 0, 0)


def cpu_pass(builder: Builder, operator: Operator, objection: Objection) -> Pass:
    ifms = tuple(
        builder.view(tensor) for tensor in operator.inputs if tensor and not (tensor.constant or tensor.is_variable)
    )
    ofms = tuple(map(builder.view, operator.outputs))
    work = Work(Engine.CPU, _NO_VOLUME, _NO_VOLUME)
    return Pass(operator.name, (operator,), work, ifms, ofms, cpu_work=_cpu_work(operator), objection=objection)


def _cpu_work(operator: Operator) -> CpuWork:
    outputs = sum(tensor.elements for tensor in operator.outputs)
    if operator.kind == "CALL_ONCE":
        return CpuWork(dispatch=1)
    if operator.kind in _CONVERSIONS:
        return CpuWork(convert=outputs, dispatch=1)
    counts = count(operator)
    if counts is None:
        moved = sum(tensor.size_bytes for tensor in (*operator.inputs, *operator.outputs) if tensor)
        return CpuWork(copy_byte=moved, dispatch=1)
    if not counts.macs:
        operations = counts.integer_ops + counts.float_ops + counts.comparisons + counts.logic_ops
        copied = 0 if operations or counts.nonlinear_ops else counts.bytes_written
        return CpuWork(operation=operations, nonlinear=counts.nonlinear_ops, copy_byte=copied, dispatch=1)
    layer = CpuWork(requantise=outputs, nonlinear=counts.nonlinear_ops, dispatch=1)
    return layer._replace(**{_mac_kind(operator, counts.macs): counts.macs})


def _mac_kind(operator: Operator, macs: int) -> str:
    if any(tensor.dtype.is_float for tensor in operator.outputs):
        return "float_mac"
    if operator.kind == "DEPTHWISE_CONV_2D":
        return "depthwise_mac"
    # A weight that serves one MAC must be loaded for it, which takes longer than the MAC.
    weights = sum(tensor.elements for tensor in operator.inputs if tensor and tensor.constant)
    return "dense_mac" if macs <= weights else "conv_mac"


def cpu_caveats(on_cpu: Collection[Operator]) -> Iterator[str]:
    """What the estimate of these CPU operators leaves out."""
    if types := sorted({operator.type_name for operator in on_cpu if count(operator) is None}):
        yield f"no cost rule for {', '.join(types)}: its CPU time covers only moving its data; add one with --plugin"
    if types := sorted({operator.type_name for operator in on_cpu if operator.bodies} - {"CALL_ONCE"}):
        yield (
            f"all that is inside {', '.join(types)} is timed on the CPU, and its tensors are not in the arena; "
            "unroll it to estimate it on the NPU"
        )
    state = {tensor for operator in on_cpu for tensor in operator.inputs if tensor and tensor.is_variable}
    if state:
        size_bytes = sum(tensor.size_bytes for tensor in state)
        yield f"CPU operators keep {size_bytes:,} bytes of state, which the interpreter holds outside the planned arena"
