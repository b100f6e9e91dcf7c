"""What a co-processor leaves to its host."""

from npuperf.backends.layerwise.placement import objections_to
from npuperf.backends.support import Objection
from npuperf.backends.support.kinds import LSTM, NPU_KINDS, RESHAPES, VARIABLES, WEIGHTED
from npuperf.backends.support.operands import Operands
from npuperf.backends.support.rule import rule, rules_in
from npuperf.graph import Graph, Operator, Tensor
from npuperf.hardware.support import Support

ONE_PART = "No operator before it runs on the host: a network crosses to the co-processor once."


@rule((), VARIABLES | {LSTM}, "Nothing but weights stays on chip between inferences.", "Pass the state in and out.")
def stateless(op: Operands) -> str | None:
    return op.kind


@rule((), NPU_KINDS - VARIABLES - RESHAPES, "Feature maps have at most 16 bits.", "Quantise it to int8.")
def narrow_maps(op: Operands) -> str | None:
    return next((f"{one.dtype} tensor '{one.name}'" for one in op.maps if one.dtype.bits > 16), None)


@rule((), WEIGHTED, "Weights are constants.", "Use a layer with fixed weights.")
def constant_weights(op: Operands) -> str | None:
    return None if op.weights.constant else f"'{op.weights.name}' is computed"


RULES = rules_in(globals())


def on_host(graph: Graph, support: Support) -> dict[Operator, Objection]:
    """The operators that break a rule, and all that depend on one. Quantising an input on the way in does not count."""
    objections = objections_to(graph, support, RULES)
    causes: dict[Tensor | None, Operator] = {}
    for operator in graph.operators:
        cause = next((causes[tensor] for tensor in operator.inputs if tensor in causes), None)
        if cause and operator not in objections:
            remedy = f"Get {cause.type_name} onto the co-processor, or move it to the end of the network."
            objections[operator] = Objection(ONE_PART, f"it follows {cause.type_name} '{cause.name}'", remedy)
        if operator in objections and not (operator.builtin == "QUANTIZE" and operator.inputs[0] in graph.inputs):
            causes.update(dict.fromkeys(operator.outputs, cause or operator))
    return objections
