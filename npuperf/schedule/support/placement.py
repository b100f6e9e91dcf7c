"""Applies the rules to a graph."""

from functools import cache

from npuperf.errors import ConfigError, closest
from npuperf.graph import Graph, Operator, Tensor
from npuperf.hardware.support import OperatorRules, Support
from npuperf.schedule.support import kernel_rules, shape_rules, tensor_rules
from npuperf.schedule.support.kinds import KINDS, NPU_KINDS, VARIABLES
from npuperf.schedule.support.operands import Operands
from npuperf.schedule.support.rule import Objection, Rule

RULES = tensor_rules.RULES + kernel_rules.RULES + shape_rules.RULES

# Rules that need more than one operator's operands to check.
IMPLEMENTED = "The accelerator implements this kind of operator."
CONFIGURED = "The config's supported_operators and unsupported_operators allow this kind of operator."
PRECISION = "8-bit and 16-bit feature maps have one of the config's precisions."
WHOLE_VARIABLE = "Every operator that uses a variable's handle runs on the accelerator."

_PRECISION_OF = {"int8": "int8", "uint8": "int8", "int16": "int16"}


def place(graph: Graph, support: Support) -> dict[Operator, Objection]:
    """The operators that fall back to the CPU, in graph order, each with the first rule that it breaks.

    The bodies of control-flow operators are graphs of their own: place each separately.
    """
    _check_listed_kinds(support)
    objections = {operator: objection_to(operator, support) for operator in graph.operators}
    _keep_variables_whole(graph, objections)
    return {operator: objection for operator, objection in objections.items() if objection}


def _check_listed_kinds(support: Support) -> None:
    for key in ("supported_operators", "unsupported_operators"):
        for kind in getattr(support, key) or ():
            if kind not in NPU_KINDS:
                near = closest(kind, NPU_KINDS, cutoff=0.8)
                hint = f"did you mean {near}?" if near else "docs/supported-operators.md lists those that are"
                raise ConfigError(f"{key} names {kind}, which is no operator that an accelerator can take: {hint}")


def objection_to(operator: Operator, support: Support) -> Objection | None:
    kind = operator.kind
    if kind not in KINDS[support.operator_rules]:
        return Objection(IMPLEMENTED, operator.type_name, _replacement(kind))
    allowed = support.supported_operators
    if kind in support.unsupported_operators or (allowed is not None and kind not in allowed):
        return Objection(CONFIGURED, kind, "Allow it in the config, or replace the operator.")
    operands = Operands(operator)
    for rule in rules_for(support.operator_rules, kind):
        if (found := rule.check(operands)) is not None:
            return Objection(rule.text, found, rule.remedy)
    for tensor in operands.maps:
        if tensor.dtype in _PRECISION_OF and _PRECISION_OF[tensor.dtype] not in support.precisions:
            return Objection(PRECISION, f"{tensor.dtype} tensor '{tensor.name}'", f"Use {support.precisions[0]} here.")
    return None


@cache
def rules_for(family: OperatorRules, kind: str) -> tuple[Rule, ...]:
    return tuple(rule for rule in RULES if family in rule.families and kind in rule.kinds)


def _replacement(kind: str) -> str:
    if kind == "DEQUANTIZE":
        return "Export with integer outputs, and quantise or replace any float operator that follows."
    hint = " The Ethos-U85 implements it." if kind in KINDS["ethos-u85"] else ""
    return "Replace it with supported operators, or move it out of the network." + hint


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
