"""What a compiler adds around a chain that the units cannot run as it stands: copies, partial sums and zero weights."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from npuperf.backends.layerwise.steps import Chain
from npuperf.backends.layerwise.work_kinds import is_dilated
from npuperf.backends.streaming.units import mapped
from npuperf.backends.support.operands import Operands, four_dimensional
from npuperf.graph import DType, Operator, Shape, Tensor
from npuperf.hardware import Datapath


def staged(step: Chain, npu: Datapath) -> Iterator[Chain]:
    if step.objection or not step.reads or not step.writes:
        yield step
    elif step.operators[0].builtin == "RESIZE_NEAREST_NEIGHBOR":
        yield from _repeated(step)
    elif is_dilated(step.operators[0]):
        yield from _in_phases(_as_mapped(step, npu))
    else:
        yield _as_mapped(step, npu)


def _as_mapped(step: Chain, npu: Datapath) -> Chain:
    if not step.layer or not step.layer.weights:
        return step
    mapping, output = mapped(step.layer, npu), step.operators[0].outputs[0]
    # A round reads the sums of the one before while it writes its own.
    sums = Tensor(f"{output.name} (partial sums)", (2, *output.shape), DType.INT16)
    return replace(step, scratch=(sums,) if mapping.rounds > 1 else (), inflation=mapping.inflation)


def _copy(kind: str, step: Chain, source: Tensor, result: Tensor) -> Chain:
    return Chain((Operator(kind, (source,), (result,), name=step.operators[0].name),), (source,), (result,))


def _repeated(step: Chain) -> Iterator[Chain]:
    """A stream cannot repeat an element. So the input is joined to copies of itself, which are then interleaved."""
    result = step.writes[0]
    copies = Tensor(f"{result.name} (copies)", result.shape, result.dtype)
    yield _copy("CONCATENATION", step, step.reads[0], copies)
    yield replace(step, reads=(copies,))


def _in_phases(step: Chain) -> Iterator[Chain]:
    """A window takes only neighbours. So the input is sorted into a small map for each phase, and the output back."""
    node = Operands(step.operators[0])

    def phases(tensor: Tensor, kernel: Shape) -> Tensor:
        batch, *plane, channels = four_dimensional(tensor.shape)
        axes = zip(plane, kernel, node.dilation, strict=True)
        sides = [ceil(size / spacing) + taps - 1 for size, taps, spacing in axes]
        depth = channels * node.dilation[0] * node.dilation[1]
        return Tensor(f"{tensor.name} (phases)", (batch, *sides, depth), tensor.dtype)

    before, after = phases(node.ifm, node.kernel), phases(node.ofm, (1, 1))
    yield _copy("SPACE_TO_DEPTH", step, step.reads[0], before)
    yield replace(step, reads=(before, *step.reads[1:]), writes=(after,))
    yield _copy("DEPTH_TO_SPACE", step, after, step.writes[0])
