"""Applies the rules to a graph."""

from npuperf.backends.support.kinds import NPU_KINDS, VARIABLES
from npuperf.backends.support.objections import objection_to
from npuperf.backends.support.rule import Objection
from npuperf.backends.support.tosa import place_through_tosa, without_ignored
from npuperf.errors import ConfigError, closest
from npuperf.graph import Dialect, Graph, Kind, Operator, Tensor, Toolchain
from npuperf.hardware.support import Support
from npuperf.ops.registry import RULES as DEFINITIONS

WHOLE_VARIABLE = "Another operator that uses the same variable runs on the CPU."


def place(graph: Graph, support: Support) -> dict[Operator, Objection]:
    """The operators that fall back to the CPU, in graph order, each with the first rule that it breaks.

    The bodies of control-flow operators are graphs of their own: place each separately.
    """
    if graph.toolchain is not Toolchain.TFLITE:
        _check_listed_kinds(without_ignored(support))
        return place_through_tosa(graph, support)
    _check_listed_kinds(support)
    objections = {operator: objection_to(operator, support) for operator in graph.operators}
    _keep_variables_whole(graph, objections)
    return {operator: objection for operator, objection in objections.items() if objection}


def _check_listed_kinds(support: Support) -> None:
    for key in ("supported_operators", "unsupported_operators", "ignore_ops"):
        for kind in getattr(support, key) or ():
            # Like Vela, --ignore-ops also takes the builtins that never reach an accelerator.
            if not (Kind(Dialect.TFLITE, kind) in DEFINITIONS if key == "ignore_ops" else kind in NPU_KINDS):
                near = closest(kind, NPU_KINDS, cutoff=0.8)
                hint = f"did you mean {near}?" if near else "docs/supported-operators.md lists those that are"
                raise ConfigError(f"{key} names {kind}, which is no operator that an accelerator can take: {hint}")


def _keep_variables_whole(graph: Graph, objections: dict[Operator, Objection | None]) -> None:
    """A variable is kept either in the CPU's resource table or in a buffer of the accelerator's, never in both."""
    users: dict[Tensor, list[Operator]] = {
        handle: [] for operator in graph.operators if operator.kind == "VAR_HANDLE" for handle in operator.outputs
    }
    if not users:
        return
    for operator in graph.operators:
        for tensor in (*operator.inputs, *operator.outputs):
            if tensor in users:
                users[tensor].append(operator)
    for operators in users.values():
        on_cpu = next((user for user in operators if objections[user] or user.kind not in VARIABLES), None)
        if on_cpu:
            found = f"{on_cpu.type_name} '{on_cpu.name}'"
            shared = Objection(WHOLE_VARIABLE, found, "Keep the variable in int8, and use it in this graph alone.")
            for user in operators:
                objections[user] = objections[user] or (shared if user.kind in VARIABLES else None)
