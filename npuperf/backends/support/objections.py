"""Applies the rules to one operator."""

from dataclasses import replace
from functools import cache

from npuperf.backends.support import kernel_rules, shape_rules, tensor_rules
from npuperf.backends.support.kinds import KINDS
from npuperf.backends.support.operands import Operands
from npuperf.backends.support.rule import Objection, Rule
from npuperf.graph import DType, Operator, Tensor
from npuperf.hardware.rates import TYPE_NAMES
from npuperf.hardware.support import OperatorRules, Support

RULES = tensor_rules.RULES + kernel_rules.RULES + shape_rules.RULES

# Rules that need more than one operator's operands to check.
IMPLEMENTED = "The accelerator does not implement this operator."
CONFIGURED = "The config or the command line keeps this kind of operator off the accelerator."
PRECISION = "8-bit and 16-bit feature maps must have one of the config's precisions."

_STAND_INS = {DType.INT4: DType.INT8, DType.FLOAT8: DType.INT8, DType.FLOAT16: DType.INT16, DType.BFLOAT16: DType.INT16}
_PRECISION_OF = {"int8": "int8", "uint8": "int8", "int16": "int16"}


def objection_to(operator: Operator, support: Support) -> Objection | None:
    kind = operator.builtin
    if kind not in KINDS[support.operator_rules]:
        return Objection(IMPLEMENTED, _unimplemented(operator), _replacement(kind))
    if listing := _exclusion(kind, support):
        return Objection(CONFIGURED, listing, "Allow it, or replace the operator.")
    own = Operands(operator)
    operands = own if (stand_in := _with_integer_stand_ins(operator, support)) is operator else Operands(stand_in)
    for rule in rules_for(support.operator_rules, kind):
        if (found := rule.check(operands)) is not None:
            return Objection(rule.text, found, rule.remedy)
    for tensor in own.maps:
        if tensor.dtype in _PRECISION_OF and _PRECISION_OF[tensor.dtype] not in support.precisions:
            return Objection(PRECISION, f"{tensor.dtype} tensor '{tensor.name}'", f"Use {support.precisions[0]} here.")
    return None


@cache
def rules_for(family: OperatorRules, kind: str) -> tuple[Rule, ...]:
    return tuple(rule for rule in RULES if family in rule.families and kind in rule.kinds)


def _exclusion(kind: str, support: Support) -> str | None:
    if kind in support.ignore_ops:
        return f"{kind} in --ignore-ops"
    if kind in support.unsupported_operators:
        return f"{kind} in unsupported_operators"
    allowed = support.supported_operators
    return None if allowed is None or kind in allowed else f"{kind}, which supported_operators leaves out"


def _unimplemented(operator: Operator) -> str:
    """The operator, and what sets it apart if others of its name are implemented."""
    if operator.obstacle:
        return f"{operator.type_name} with {operator.obstacle}"
    spellings = "", "CUSTOM", operator.type_name.replace("_", "").upper()
    is_part = operator.builtin.replace("_", "").upper() not in spellings
    return f"{operator.kind}, which {operator.type_name} needs" if is_part else operator.type_name


def _replacement(kind: str) -> str:
    if kind == "DEQUANTIZE":
        return "Export with integer outputs, and quantise or replace any float operator that follows."
    if kind in ("SHAPE", "RANK", "FILL"):
        return "Export with a fixed batch, so that the converter folds the arithmetic on shapes."
    hint = " The Ethos-U85 implements it." if kind in KINDS["ethos-u85"] else ""
    return "Replace it with supported operators, or move it out of the network." + hint


def _with_integer_stand_ins(operator: Operator, support: Support) -> Operator:
    """The rules speak of int8 and int16. The accelerator's other precisions keep them as those do."""
    others = {dtype for dtype in _STAND_INS if TYPE_NAMES[dtype] in support.precisions}
    if not others:
        return operator

    def stand_in(tensor: Tensor) -> Tensor:
        return replace(tensor, dtype=_STAND_INS[tensor.dtype]) if tensor.dtype in others else tensor

    inputs = tuple(tensor and stand_in(tensor) for tensor in operator.inputs)
    return replace(operator, inputs=inputs, outputs=tuple(map(stand_in, operator.outputs)))
