"""What a co-processor leaves to its host."""

from npuperf.backends.layerwise.placement import objections_to
from npuperf.backends.support import Objection
from npuperf.backends.support.kinds import NPU_KINDS, RESHAPES, VARIABLES, WEIGHTED
from npuperf.backends.support.operands import Operands, dimensions, plane
from npuperf.backends.support.rule import Rule, rule, rules_in
from npuperf.graph import Graph, Operator, Tensor
from npuperf.hardware import Datapath
from npuperf.hardware.tiles import Tiles

ONE_PART = "It needs nothing that the host makes from the co-processor's results: a network crosses over once."


@rule((), VARIABLES, "Nothing but weights stays on chip between inferences.", "Pass the state in and out.")
def stateless(op: Operands) -> str | None:
    return op.kind


@rule((), NPU_KINDS - VARIABLES - RESHAPES, "Feature maps have at most 16 bits.", "Quantise it to int8.")
def narrow_maps(op: Operands) -> str | None:
    return next((f"{one.dtype} tensor '{one.name}'" for one in op.maps if one.dtype.bits > 16), None)


@rule((), WEIGHTED, "Weights are constants.", "Use a layer with fixed weights.")
def constant_weights(op: Operands) -> str | None:
    return None if op.weights.constant else f"'{op.weights.name}' is computed"


@rule((), ["STRIDED_SLICE"], "A slice has a stride of 1.", "Use a convolution or a pool with that stride.")
def dense_slice(op: Operands) -> str | None:
    return f"strides {op.parameter(2)}" if any(stride != 1 for stride in op.parameter(2)) else None


_FIXED_RULES = rules_in(globals())


def rules_for(tiles: Tiles) -> tuple[Rule, ...]:
    @rule(
        (),
        ["RESIZE_BILINEAR"],
        f"A bilinear resize doubles a map of at most {tiles.bilinear_side} a side (bilinear_side).",
        "Resize to the nearest neighbour, or in steps of two.",
    )
    def doubles(op: Operands) -> str | None:
        sides = zip(plane(op.ifm), plane(op.ofm), strict=True)
        is_mapped = all(new == old or new == 2 * old <= 2 * tiles.bilinear_side for old, new in sides)
        return None if is_mapped else f"{dimensions(plane(op.ifm))} to {dimensions(plane(op.ofm))}"

    return (*_FIXED_RULES, doubles)


def on_host(graph: Graph, npu: Datapath) -> dict[Operator, Objection]:
    """The operators that break a rule, and all that depend on one of those that must wait for the co-processor."""
    objections = objections_to(graph, npu.support, rules_for(npu.tiles))
    made_on_chip: set[Tensor | None] = set()
    causes: dict[Tensor | None, Operator] = {}
    for operator in graph.operators:
        cause = next((causes[tensor] for tensor in operator.inputs if tensor in causes), None)
        if cause and operator not in objections:
            remedy = f"Get {cause.type_name} onto the co-processor, or move it to the end of the network."
            objections[operator] = Objection(ONE_PART, f"it follows {cause.type_name} '{cause.name}'", remedy)
        waits = not made_on_chip.isdisjoint(operator.inputs)
        if operator in objections and (cause or waits):
            causes.update(dict.fromkeys(operator.outputs, cause or operator))
        # A reshape of what the host holds is no reason to cross.
        elif operator not in objections and (waits or operator.builtin not in RESHAPES):
            made_on_chip.update(operator.outputs)
    return objections
