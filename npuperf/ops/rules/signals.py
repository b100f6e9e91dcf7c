"""Resampling, Fourier transforms and the choosing of detection boxes."""

from math import prod

from npuperf.graph import Operator
from npuperf.graph.kinds import onnx, tflite
from npuperf.ops.counts import Counts
from npuperf.ops.operands import AFTER_FIRST, ALL, input_elements, known_values, operand, output_elements, rows
from npuperf.ops.registry import register_operator
from npuperf.ops.rules.elementwise import ADD, COMPARE, DIVIDE, EXP, MULTIPLY

# Input samples behind one output sample, along each axis that is resampled.
_TAPS = {"nearest": 1, "linear": 2, "bilinear": 2, "cubic": 4, "bicubic": 4}
# Intersection over union of two boxes, and its test against the threshold.
_OVERLAP = 7 * COMPARE + 4 * ADD + MULTIPLY + DIVIDE


def _blend(taps: int) -> Counts:
    return MULTIPLY * taps + ADD * (taps - 1) if taps > 1 else Counts()


@register_operator(tflite("RESIZE_BILINEAR"), settings=AFTER_FIRST)
@register_operator(onnx("CropAndResize"), min_inputs=4, settings=(3,))
def bilinear(operator: Operator) -> Counts:
    return _blend(4) * output_elements(operator)


@register_operator(onnx("Resize Upsample"), settings=AFTER_FIRST)
def resize(operator: Operator) -> Counts:
    sizes = zip(operand(operator, 0).shape, operator.outputs[0].shape, strict=True)
    axes = sum(before != after for before, after in sizes)
    return _blend(_TAPS[operator.attributes.get("mode", "nearest")] ** axes) * output_elements(operator)


@register_operator(onnx("GridSample"), min_inputs=2)
def grid_sample(operator: Operator) -> Counts:
    axes = len(operand(operator, 0).shape) - 2
    return _blend(_TAPS[operator.attributes.get("mode", "linear")] ** axes) * output_elements(operator)


@register_operator(onnx("AffineGrid"), min_inputs=2, settings=(1,))
def affine_grid(operator: Operator) -> Counts:
    return (MULTIPLY + ADD) * operator.outputs[0].shape[-1] * output_elements(operator)


@register_operator(onnx("RoiAlign"), min_inputs=3)
def roi_align(operator: Operator) -> Counts:
    # A ratio of 0 adapts to each region's size, which is data: one sample a bin is the least.
    samples = max(operator.attributes.get("sampling_ratio", 0), 1) ** 2
    return ((_blend(4) + ADD) * samples + DIVIDE) * output_elements(operator)


@register_operator(onnx("MaxRoiPool"), min_inputs=2)
def roi_pool(operator: Operator) -> Counts:
    # At most, every region covers the whole map.
    return COMPARE * operand(operator, 1).shape[0] * prod(operand(operator, 0).shape[1:])


def fourier(length: int, transforms: int, *, is_real: bool) -> Counts:
    """A radix-2 FFT has n/2 log2(n) butterflies, of 4 multiplies and 6 adds. Real data needs half of them."""
    butterflies = length * max(length - 1, 0).bit_length() // (4 if is_real else 2)
    return (4 * MULTIPLY + 6 * ADD) * butterflies * transforms


@register_operator(tflite("RFFT2D"), min_inputs=2, settings=(1,))
def real_fourier_2d(operator: Operator) -> Counts:
    shape = operand(operator, 0).shape
    return fourier(prod(known_values(operator, 1) or shape[-2:]), prod(shape[:-2]), is_real=True)


@register_operator(onnx("Rfft Irfft"))
def real_fourier(operator: Operator) -> Counts:
    shape = (operand(operator, 0) if operator.kind == "Rfft" else operator.outputs[0]).shape
    axes = operator.attributes.get("signal_ndim", 1)
    return fourier(prod(shape[-axes:]), prod(shape[:-axes]), is_real=True)


@register_operator(onnx("DFT"), settings=AFTER_FIRST)
def discrete_fourier(operator: Operator) -> Counts:
    signal = operand(operator, 0)
    (axis,) = known_values(operator, 2) or (operator.attributes.get("axis", -2),)
    (length,) = known_values(operator, 1) or (signal.shape[axis],)
    return fourier(length, rows(signal) // max(signal.shape[axis], 1), is_real=signal.shape[-1] == 1)


@register_operator(onnx("STFT"), min_inputs=2, settings=(1, 3))
def short_time_fourier(operator: Operator) -> Counts:
    batch, frames, bins, _ = operator.outputs[0].shape
    window = operator.input(2)
    from_bins = 2 * (bins - 1) if operator.attributes.get("onesided", 1) else bins
    (length,) = (window.elements,) if window else known_values(operator, 3) or (from_bins,)
    windowing = MULTIPLY * length * batch * frames if window else Counts()
    return fourier(length, batch * frames, is_real=operand(operator, 0).shape[-1] == 1) + windowing


def _suppression(candidates: int, kept: int) -> Counts:
    """At most: the candidates are sorted, and each is tested against every box that is kept."""
    return (COMPARE * candidates.bit_length() + _OVERLAP * min(kept, candidates)) * candidates


@register_operator(tflite("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5"), min_inputs=3, settings=ALL[2:])
def non_max_suppression(operator: Operator) -> Counts:
    return _suppression(operand(operator, 1).elements, output_elements(operator))


@register_operator(onnx("NonMaxSuppression"), min_inputs=2, settings=ALL[2:], accepts_opaque=True)
def non_max_suppression_by_class(operator: Operator) -> Counts | None:
    scores = operand(operator, 1)
    if len(scores.shape) != 3:
        return None
    boxes = scores.shape[-1]
    (kept,) = known_values(operator, 2) or (boxes,)
    return _suppression(boxes, kept) * rows(scores)


@register_operator(tflite("TFLite_Detection_PostProcess"), min_inputs=3)
def detection_post_process(operator: Operator) -> Counts:
    """Decodes every anchor's box, finds its best class, and suppresses the boxes that overlap."""
    anchors = rows(operand(operator, 0))
    decoding = (DIVIDE + MULTIPLY) * input_elements(operator) + (2 * EXP + 6 * ADD) * anchors
    kept = rows(operator.outputs[0])
    return decoding + COMPARE * operand(operator, 1).elements + _suppression(anchors, kept)
