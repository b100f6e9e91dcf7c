"""Refuses a file that was compiled for another NPU: its network is inside a blob that nothing here can read."""

import tflite

from npuperf.errors import ModelError
from npuperf.graph import DType, Graph, Operator
from npuperf.graph.compiled import NPU_RUN
from npuperf.ops import rule_for

# By how the names of their custom operators start, in lower case.
_TARGETS = {
    "edgetpu": "the Edge TPU",
    "neutron": "NXP's Neutron NPU",
    "vsi-npu": "a VeriSilicon NPU",
    "xc_": "XMOS's xcore",
    "dispatch_op": "a vendor's NPU, through LiteRT",
}
# Smaller than any compiled network, and larger than any list of options.
_LEAST_BLOB_BYTES = 1024
_SOURCE = "Pass the .tflite file that it was made from"


def check_target(operator: Operator) -> None:
    name = operator.kind.lower()
    target = next((target for start, target in _TARGETS.items() if name.startswith(start)), None)
    if target and not rule_for(operator):
        raise ModelError(f"it is already compiled for {target}. {_SOURCE}")


def holds_blob(operator: Operator, table: tflite.Operator) -> bool:
    """Whether an unknown operator on numbers carries a long string of bytes, as an option or as an input."""
    inputs = [tensor for tensor in operator.inputs if tensor]
    if operator.kind == NPU_RUN or rule_for(operator) or any(tensor.dtype is DType.OPAQUE for tensor in inputs):
        return False
    strings = [t for t in inputs if t.is_constant and len(t.shape) == 1 and t.dtype.bits == 8 and not t.quantisation]
    sizes = table.CustomOptionsLength(), table.LargeCustomOptionsSize(), *(tensor.size_bytes for tensor in strings)
    return max(sizes) >= _LEAST_BLOB_BYTES


def check_for_hidden_network(graph: Graph, blob_holders: list[Operator]) -> None:
    """Other compilers are known by their output: a blob, and no layers left beside it."""
    rules = filter(None, map(rule_for, graph.operators))
    if blob_holders and not graph.is_compiled and all(rule.roles.kernel is None for rule in rules):
        raise ModelError(
            f"it seems to be compiled for another NPU: it has no layers, and its custom operator "
            f"{blob_holders[0].kind} holds a blob. {_SOURCE}, or describe the operator with --plugin"
        )
