"""Placement of graphs that reach an Ethos-U through TOSA: a .tosa file, or a PyTorch export by way of ExecuTorch."""

from npuperf.backends.support import kernel_rules, shape_rules, tensor_rules
from npuperf.backends.support.kinds import BOOLEAN_REDUCTIONS, COMPARISONS, NPU_KINDS, POOLS, named
from npuperf.backends.support.objections import objection_to
from npuperf.backends.support.operands import Operands, dimensions, plane
from npuperf.backends.support.rule import U55, Objection, Rule, rule
from npuperf.graph import Graph, Operator, Toolchain
from npuperf.hardware.support import Support

# An attribute: why an operator that is now in floats was turned down while it was in integers.
OBJECTION = "objection"

_NOT_ON_U55 = COMPARISONS | BOOLEAN_REDUCTIONS | named("DIV GATHER LOGICAL_AND LOGICAL_NOT LOGICAL_OR SELECT_V2")
_BIT_OPERATIONS = named("BITWISE_AND BITWISE_NOT BITWISE_OR BITWISE_XOR LOGICAL_RIGHT_SHIFT SCATTER")
_AT_THE_ENDS = Objection(
    "ExecuTorch quantises a program's inputs and outputs on the CPU, and those of each operator that stays in floats.",
    "a conversion",
    "Give the program integer inputs and outputs, with ExecuTorch's QuantizeInputs and QuantizeOutputs passes.",
)


@rule(U55, NPU_KINDS, "The Ethos-U55 and U65 implement this TOSA operator.", "Replace it, or use an Ethos-U85.")
def _implemented(op: Operands) -> str | None:
    return op.operator.type_name if op.kind in _NOT_ON_U55 or op.operator.type_name in _BIT_OPERATIONS else None


@rule(
    U55,
    ["RESIZE_NEAREST_NEIGHBOR"],
    "ExecuTorch 1.4 gives no resize to an Ethos-U55.",
    "Export with PyTorch 2.14 or later, for a later ExecuTorch; or use an Ethos-U85.",
)
def _no_resize(op: Operands) -> str | None:
    return f"{dimensions(plane(op.ifm))} to {dimensions(plane(op.ofm))}"


@rule(
    U55,
    ["RESIZE_BILINEAR"],
    "ExecuTorch gives no bilinear resize to an Ethos-U55.",
    "Use a transposed convolution, or an Ethos-U85.",
)
def _no_bilinear_resize(op: Operands) -> str | None:
    return _no_resize.check(op)


@rule(U55, POOLS, "ExecuTorch 1.4 gives an Ethos-U55 no pool with a stride above 3.", "Pool in two steps.")
def _short_pool_stride(op: Operands) -> str | None:
    return f"stride {dimensions(op.stride)}" if max(op.stride) > 3 else None


@rule(
    U55,
    POOLS,
    "ExecuTorch gives an Ethos-U55 no pool with a stride above 3, but a maximum whose window is its stride.",
    "Pool in two steps.",
)
def _long_stride_tiles(op: Operands) -> str | None:
    return None if op.kind == "MAX_POOL_2D" and op.kernel == op.stride else _short_pool_stride.check(op)


@rule(U55, ["ARG_MAX"], "ExecuTorch gives no arg-max to an Ethos-U55.", "Leave the search to the application.")
def _no_arg_max(op: Operands) -> str | None:
    return op.operator.type_name


# Limits of the hardware, which hold whatever the front end.
_TOSA_RULES: tuple[Rule, ...] = (
    _implemented,
    tensor_rules.no_booleans,
    kernel_rules.long_stride_unrolls,
    kernel_rules.short_stride,
    kernel_rules.transposed_stride,
    kernel_rules.u55_constant_kernel,
    kernel_rules.u85_constant_kernel,
    kernel_rules.product_is_int8,
    shape_rules.arg_max_over_depth,
    shape_rules.arg_max_fits,
    shape_rules.u55_resize_factor,
)
_PARTITIONER_RULES: tuple[Rule, ...] = (_no_bilinear_resize, _long_stride_tiles, _no_arg_max)
_PARTITIONER_RULES_OF_1_4: tuple[Rule, ...] = (_no_resize, _short_pool_stride)


def without_ignored(support: Support) -> Support:
    """Vela does not read --ignore-ops when it is given TOSA."""
    return support.model_copy(update={"ignore_ops": ()})


def place_through_tosa(graph: Graph, support: Support) -> dict[Operator, Objection]:
    is_exported = graph.toolchain is Toolchain.EXECUTORCH
    generic = without_ignored(support).model_copy(update={"operator_rules": "generic"})
    rules = [one for one in _rules_for(graph) if support.operator_rules in one.families]
    objections = {operator: _objection(operator, generic, rules, is_exported) for operator in graph.operators}
    return {operator: objection for operator, objection in objections.items() if objection}


def _rules_for(graph: Graph) -> tuple[Rule, ...]:
    if graph.toolchain is not Toolchain.EXECUTORCH:
        return _TOSA_RULES
    of_its_release = _PARTITIONER_RULES_OF_1_4 if graph.executorch_version == (1, 4) else ()
    return (*of_its_release, *_PARTITIONER_RULES, *_TOSA_RULES)


def _objection(operator: Operator, generic: Support, rules: list[Rule], is_exported: bool) -> Objection | None:
    if isinstance(earlier := operator.attributes.get(OBJECTION), Objection):
        return earlier
    if is_exported and operator.source_type.startswith("quantized_decomposed."):
        return _AT_THE_ENDS
    if is_exported and not operator.builtin:
        remedy = "Write it with operators that are: a batch norm after a convolution, say, or a norm as arithmetic."
        return Objection("ExecuTorch quantises this operator and gives it to the NPU.", operator.type_name, remedy)
    if objection := objection_to(operator, generic):
        return objection
    operands = Operands(operator)
    for one in rules:
        if operator.kind in one.kinds and (found := one.check(operands)):
            return Objection(one.text, found, one.remedy)
    return None
