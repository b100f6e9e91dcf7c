"""Applies the rules to operators, and to the graphs inside them."""

from weakref import WeakKeyDictionary

from npuperf.errors import ModelError
from npuperf.graph import DType, Graph, Operator, Tensor
from npuperf.graph.kinds import onnx, tflite
from npuperf.ops.counts import Counts, completed
from npuperf.ops.operands import describe, total_bytes
from npuperf.ops.registry import Definition, rule_for

BRANCHES = tflite("IF STABLEHLO_CASE") | onnx("If")
LOOPS = tflite("WHILE STABLEHLO_WHILE") | onnx("Loop Scan SequenceMap")
CALLS = tflite("CALL STABLEHLO_COMPOSITE")
# These give another answer at every run, even from constant inputs.
_VARYING = tflite("""
    RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL STABLEHLO_RNG_BIT_GENERATOR READ_VARIABLE
    HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_LOOKUP HASHTABLE_SIZE
""") | onnx("RandomNormal RandomNormalLike RandomUniform RandomUniformLike Multinomial Bernoulli")
_FLOATS = frozenset(dtype for dtype in DType if dtype.is_float or "complex" in dtype)
_SLIPS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
# Choosing a branch counts it, so without this nested branches would take exponential time.
_BODY_COUNTS: WeakKeyDictionary[Graph, Counts] = WeakKeyDictionary()


def count(operator: Operator) -> Counts | None:
    """The operator's work, with that of its branch or body. None if no rule counts it."""
    counts = count_own(operator)
    if counts is None or not operator.bodies:
        return counts
    return sum((_count_graph(body) * repeats for body, repeats in bodies_run(operator)), counts)


def count_macs(operator: Operator) -> int:
    counts = count(operator) if operator.bodies else _arithmetic(operator)
    return counts.macs if counts else 0


def count_own(operator: Operator) -> Counts | None:
    """The operator's work without that of its bodies."""
    if (counts := _arithmetic(operator)) is None or (rule := rule_for(operator)) is None:
        return None
    data = _data(operator, rule)
    with blaming(operator):
        read, written = rule.traffic(operator) if rule.traffic else (total_bytes(data), total_bytes(operator.outputs))
        is_float = not _FLOATS.isdisjoint([tensor.dtype for tensor in (*data, *operator.outputs)])
        return completed(counts, is_float=is_float, bytes_read=read, bytes_written=written)


def _arithmetic(operator: Operator) -> Counts | None:
    """What the operator's rule gives."""
    if (rule := rule_for(operator)) is None:
        return None
    check_inputs(operator)
    tensors = () if rule.accepts_opaque else (*_data(operator, rule), *operator.outputs[:1])
    if DType.OPAQUE in [tensor.dtype for tensor in tensors]:
        return None
    with blaming(operator):
        return rule.counts(operator)


def _data(operator: Operator, rule: Definition) -> list[Tensor]:
    return [tensor for at, tensor in enumerate(operator.inputs) if tensor and at not in rule.roles.settings]


def check_inputs(operator: Operator) -> None:
    rule = rule_for(operator)
    if rule and len(operator.inputs) < rule.roles.min_inputs:
        raise ModelError(
            f"{describe(operator)} has too few inputs: {len(operator.inputs)}, where it needs "
            f"{rule.roles.min_inputs}. Export the model again"
        )


class blaming:
    """Rules take their operators to be well formed. When one is not, this context names it.

    A class, because every step enters one for every operator, and `contextmanager` takes several times as long.
    """

    def __init__(self, operator: Operator) -> None:
        self.operator = operator

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is not None and isinstance(error, _SLIPS):
            inputs = filter(None, self.operator.inputs[:8])
            shapes = ", ".join("x".join(map(str, tensor.shape)) or "scalar" for tensor in inputs)
            raise ModelError(
                f"{describe(self.operator)} does not agree with its inputs ({shapes}): {error}. "
                "Check the input shapes, or export the model again"
            ) from error


def bodies_run(operator: Operator) -> list[tuple[Graph, int]]:
    """The bodies that one inference runs, and how often: the dearer branch; one trip if the number is unknown."""
    if operator.key in BRANCHES and operator.bodies:
        return [(max(operator.bodies, key=_dearness), 1)]
    if operator.key in LOOPS:
        trips = operator.attributes.get("trip_count")
        return [(body, 1 if trips is None else trips) for body in operator.bodies]
    return [(body, 1) for body in operator.bodies] if operator.key in CALLS else []


def arguments_of(operator: Operator) -> tuple[Tensor | None, ...]:
    """What a control-flow operator hands to its bodies. A branch keeps its condition to itself."""
    return operator.inputs[1:] if operator.key in BRANCHES else operator.inputs


def is_foldable(operator: Operator) -> bool:
    """Whether constant inputs give constant outputs."""
    return rule_for(operator) is not None and not (operator.bodies or operator.key in _VARYING)


def constant_builders(graph: Graph) -> set[Operator]:
    """The operators that only prepare constants for others, such as the dequantisation of weights."""
    builders: list[Operator] = []
    built: set[Tensor] = set()
    for operator in graph.operators:
        ends = ([tensor for tensor in operator.inputs if tensor], operator.outputs)
        if is_foldable(operator) and any(end and all(t.is_constant or t in built for t in end) for end in ends):
            builders.append(operator)
            built.update(operator.outputs)
    # Work on constants that goes straight to an output is the graph's purpose, not a preparation.
    results: set[Tensor | None] = set(graph.outputs)
    for operator in reversed(builders):
        if not results.isdisjoint(operator.outputs):
            results.update(operator.inputs, operator.outputs)
    return {operator for operator in builders if results.isdisjoint(operator.outputs)}


def _count_graph(graph: Graph) -> Counts:
    if graph not in _BODY_COUNTS:
        builders = constant_builders(graph)
        counted = (count(operator) or Counts() for operator in graph.operators if operator not in builders)
        _BODY_COUNTS[graph] = sum(counted, Counts())
    return _BODY_COUNTS[graph]


def _dearness(graph: Graph) -> tuple[int, int]:
    counts = _count_graph(graph)
    return counts.operations, counts.bytes_read + counts.bytes_written
