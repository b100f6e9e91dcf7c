"""What an estimate of CPU operators leaves out."""

from collections.abc import Collection, Iterator

from npuperf.graph import Operator
from npuperf.runtimes.loops import is_priced


def cpu_caveats(on_cpu: Collection[Operator]) -> Iterator[str]:
    if types := sorted({operator.type_name for operator in on_cpu if not is_priced(operator)}):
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
