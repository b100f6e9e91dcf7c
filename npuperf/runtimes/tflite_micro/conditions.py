"""The kinds of condition that TFLite Micro's kernels put on an operator."""

from collections.abc import Callable, Sequence
from math import isclose
from typing import NamedTuple

from npuperf.graph import DType, Operator, Tensor
from npuperf.ops import lstm
from npuperf.rewrites.integers import NOMINAL
from npuperf.runtimes.runtime import Condition


class Operand(NamedTuple):
    name: str
    # None for the first output.
    position: int | None

    def of(self, operator: Operator) -> Tensor | None:
        return next(iter(operator.outputs), None) if self.position is None else operator.input(self.position)


INPUT, WEIGHTS, OUTPUT = Operand("input", 0), Operand("weights", 1), Operand("output", None)


def _either(words: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def types(names: str, *operands: Operand) -> Condition:
    """With several operands, each of the names has a type for each of them, as in int16/int8."""
    operands, allowed = operands or (INPUT,), names.split()

    def check(operator: Operator) -> str | None:
        tensors = [tensor for operand in operands if (tensor := operand.of(operator))]
        found = "/".join(tensor.dtype for tensor in tensors)
        # A converter from another format can give indices 32 bits, where ONNX has only 64.
        narrowed = found.replace(DType.INT64, DType.INT32) if operator.source_type else found
        return None if len(tensors) < len(operands) or found in allowed or narrowed in allowed else found

    return Condition(f"{_either(allowed)} for its {'/'.join(operand.name for operand in operands)}", check)


def constant(operand: Operand) -> Condition:
    def check(operator: Operator) -> str | None:
        tensor = operand.of(operator)
        return f"'{tensor.name}' computed at run time" if tensor and not tensor.is_constant else None

    return Condition(f"its {operand.name} to be constant", check)


def most_axes(limit: int, operand: Operand = INPUT) -> Condition:
    def check(operator: Operator) -> str | None:
        tensor = operand.of(operator)
        return f"{len(tensor.shape)} axes" if tensor and len(tensor.shape) > limit else None

    return Condition(f"at most {limit} axes", check)


def _on_scales(text: str, holds: Callable[[Operator, DType, float, int], bool]) -> Condition:
    """`holds` takes the output's type, scale and zero point. Only a file's own are checked: a converter sets others."""

    def check(operator: Operator) -> str | None:
        output = OUTPUT.of(operator)
        if operator.source_type or not output or not (own := output.quantisation) or own == NOMINAL:
            return None
        if output.dtype.is_float or holds(operator, output.dtype, own.scales[0], own.zero_points[0]):
            return None
        return f"an output with scale {own.scales[0]:g} and zero point {own.zero_points[0]}"

    return Condition(text, check)


def fixed_output(dtype: DType, *, steps: int | None = None, zero_point: int | None = None) -> Condition:
    """The scale is one over `steps`."""
    parts = [f"scale 1/{steps}" if steps else "", "" if zero_point is None else f"zero point {zero_point}"]

    def holds(operator: Operator, own: DType, scale: float, zero: int) -> bool:
        source = INPUT.of(operator)
        if own is not dtype or (source and source.dtype is not dtype):
            return True
        return (steps is None or isclose(scale * steps, 1, rel_tol=1e-3)) and zero_point in (None, zero)

    return _on_scales(f"{' and '.join(filter(None, parts))} for an {dtype} output", holds)


def scaled_as_output(what: str, positions: slice, *dtypes: DType) -> Condition:
    def holds(operator: Operator, own: DType, scale: float, zero: int) -> bool:
        others = [tensor.quantisation for tensor in operator.inputs[positions] if tensor and tensor.quantisation]
        return own not in dtypes or all(
            isclose(other.scales[0], scale, abs_tol=1e-6) and other.zero_points[0] == zero for other in others
        )

    return _on_scales(f"the output's scale and zero point for its {what}, in {_either(dtypes)}", holds)


def _lstm_variant(operator: Operator) -> str | None:
    extras = {"peepholes": lstm.PEEPHOLES, "a projection": (lstm.PROJECTION,), "layer norms": lstm.LAYER_NORM_GAINS}
    found = [name for name, positions in extras.items() if any(map(operator.input, positions))]
    if not operator.input(lstm.INPUT_MATRICES[0]):
        found.append("no input gate")
    return " and ".join(found) or None


def _scattered_axes(operator: Operator) -> str | None:
    source, listed = operator.input(0), operator.input(1)
    if not (source and source.shape and listed) or (values := listed.values()) is None:
        return None
    axes = sorted({axis % len(source.shape) for axis in values.ravel().tolist()})
    return f"the axes {axes}" if axes and axes[-1] - axes[0] >= len(axes) else None


def _both_alignments(operator: Operator) -> str | None:
    options = operator.attributes
    return "both" if options.get("align_corners") and options.get("half_pixel_centers") else None


PLAIN_LSTM = Condition("four gates, and no peepholes, projection or layer norms", _lstm_variant)
ADJACENT_AXES = Condition("its axes to be next to each other", _scattered_axes)
ONE_ALIGNMENT = Condition("at most one of align_corners and half_pixel_centers", _both_alignments)
