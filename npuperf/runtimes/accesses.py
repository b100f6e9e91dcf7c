"""The tensors that an operator reads and writes on a CPU, and how often its loops come back to them."""

from collections.abc import Iterator
from math import prod

from npuperf.cost.cpu_memory import CpuAccess
from npuperf.cost.demand import Purpose
from npuperf.graph import Operator, Tensor
from npuperf.ops import count
from npuperf.ops.operands import total_bytes
from npuperf.ops.roles import data_inputs
from npuperf.runtimes.loops import cpu_work, operators_inside


def cpu_accesses(operator: Operator) -> tuple[CpuAccess, ...]:
    if not operator.bodies:
        return tuple(access for access in _own_accesses(operator) if access.size_bytes)
    return tuple(
        access._replace(size_bytes=access.size_bytes * repeats)
        for inner, repeats in operators_inside(operator)
        for access in cpu_accesses(inner)
    )


def _own_accesses(operator: Operator) -> Iterator[CpuAccess]:
    counts, inputs = count(operator), list(dict.fromkeys(tensor for _, tensor in data_inputs(operator)))
    written_bytes = counts.bytes_written if counts else total_bytes(operator.outputs)
    yield CpuAccess(Purpose.FEATURE_MAP, written_bytes, is_write=True)
    swept = _swept(inputs) if counts and counts.macs else []
    if counts and swept:
        work, elements = cpu_work(operator), sum(tensor.elements for tensor in swept)
        # The matrices of a batch are taken one at a time.
        matrices = prod(swept[0].shape[:-2]) if operator.builtin == "BATCH_MATMUL" else 1
        size_bytes = total_bytes(swept)
        uses, loop_bytes = counts.macs / max(elements, 1), size_bytes / max(matrices, 1)
        yield CpuAccess(_purpose(swept[0]), size_bytes, uses=uses, loop_bytes=loop_bytes, is_blocked=work.conv_mac > 0)
    # A gather or a slice reads only a part of its input.
    share = min(counts.bytes_read / max(total_bytes(inputs), 1), 1) if counts else 1
    for purpose in (Purpose.WEIGHTS, Purpose.FEATURE_MAP):
        read = [tensor for tensor in inputs if tensor not in swept and _purpose(tensor) is purpose]
        yield CpuAccess(purpose, total_bytes(read) * share)


def _swept(inputs: list[Tensor]) -> list[Tensor]:
    """A product goes through its weights again for each position of its output; or else through its second map."""
    matrices = [tensor for tensor in inputs if len(tensor.shape) > 1]
    return [tensor for tensor in matrices if tensor.constant] or matrices[1:2]


def _purpose(tensor: Tensor) -> Purpose:
    return Purpose.WEIGHTS if tensor.constant else Purpose.FEATURE_MAP
