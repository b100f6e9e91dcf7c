"""Rewrites that a compiler makes before it places operators."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from npuperf.backends.support.kinds import RESHAPES
from npuperf.backends.support.objections import objection_to
from npuperf.backends.support.operands import Operands, four_dimensional, plane
from npuperf.graph import Constant, DType, Graph, Operator, Shape, Tensor, Toolchain
from npuperf.hardware.support import Support
from npuperf.rewrites.editing import pruned


def prepare(graph: Graph, support: Support) -> Graph:
    """Drop operators whose results go nowhere, and restore dilated convolutions that a converter took apart.

    Returns `graph` itself if nothing changes.
    """
    if graph.toolchain is not Toolchain.TFLITE and graph.is_canonical:
        from npuperf.backends.support.tosa_preparation import prepared_through_tosa

        return prepared_through_tosa(graph, support)
    operators = pruned(graph).operators
    if any(operator.kind == "SPACE_TO_BATCH_ND" for operator in operators):
        operators = _with_dilations(operators, graph.outputs, support)
    return graph if operators == graph.operators else replace(graph, operators=operators)


def _with_dilations(
    operators: tuple[Operator, ...], outputs: tuple[Tensor, ...], support: Support
) -> tuple[Operator, ...]:
    readers: dict[Tensor | None, list[Operator]] = defaultdict(list)
    for operator in operators:
        for tensor in operator.inputs:
            readers[tensor].append(operator)
    only_reader = {tensor: found[0] for tensor, found in readers.items() if len(found) == 1 and tensor not in outputs}

    replacements: dict[Operator, list[Operator]] = {}
    for operator in operators:
        chain = _batched_convolution(operator, only_reader) if operator.kind == "SPACE_TO_BATCH_ND" else []
        dilated = _dilated(chain) if chain else []
        if dilated and not any(objection_to(new, support) for new in dilated):
            replacements |= {old: [] for old in chain} | {chain[-1]: dilated}
    return tuple(new for operator in operators for new in replacements.get(operator, [operator]))


def _batched_convolution(first: Operator, only_reader: dict[Tensor | None, Operator]) -> list[Operator]:
    """SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND, with the reshapes around a 1-D one; else nothing."""
    chain = [first]
    for kinds in (RESHAPES, {"CONV_2D", "DEPTHWISE_CONV_2D"}, RESHAPES, {"BATCH_TO_SPACE_ND"}):
        passed = chain[-1].outputs[0] if chain[-1].outputs else None
        reader = only_reader.get(passed)
        if passed and reader and reader.kind in kinds and reader.input(0) is passed and reader.outputs:
            if kinds is RESHAPES and _squeezed(passed.shape) != _squeezed(reader.outputs[0].shape):
                return []
            chain.append(reader)
        elif kinds is not RESHAPES:
            return []
    return chain


def _dilated(chain: list[Operator]) -> list[Operator]:
    """The operators that do the chain's work with a dilated kernel, or nothing if there are none."""
    convolution = next(operator for operator in chain[1:] if operator.kind not in RESHAPES)
    operands = Operands(convolution)
    source, blocks, result = chain[0].input(0), chain[0].input(1), chain[-1].outputs[0]
    block = blocks.values() if blocks else None
    # Vela recognises the pattern only without a fused activation.
    if source is None or block is None or not block.size or operands.missing or operands.activation != "NONE":
        return []
    if operands.stride != (1, 1) or len(source.shape) not in (3, 4):
        return []
    dilation = int(block.flat[0]), int(block.flat[-1])

    before, after = [], []
    ifm, ofm = source, result
    if len(source.shape) == 3:
        ifm, ofm = _as_image(source), _as_image(result)
        before.append(Operator("RESHAPE", (source,), (ifm,), name=ifm.name))
        after.append(Operator("RESHAPE", (ofm,), (result,), name=result.name))
    axes = zip(plane(ifm), plane(ofm), operands.kernel, dilation, strict=True)
    margins = [max(new + (kernel - 1) * spacing - old, 0) for old, new, kernel, spacing in axes]
    same = plane(ifm) == plane(ofm)
    if any(margins) and not same:
        before.append(_padding(ifm, margins))
        ifm = before[-1].outputs[0]
    attributes = {
        **convolution.attributes,
        "padding": "SAME" if same else "VALID",
        "dilation_h_factor": dilation[0],
        "dilation_w_factor": dilation[1],
    }
    inputs = ifm, operands.weights, operands.bias
    return [*before, replace(convolution, inputs=inputs, outputs=(ofm,), attributes=attributes), *after]


def _padding(ifm: Tensor, margins: list[int]) -> Operator:
    amounts = np.array([(0, 0), *((margin // 2, margin - margin // 2) for margin in margins), (0, 0)], np.int32)
    shape = tuple(int(size) for size in amounts.sum(axis=1) + ifm.shape)
    padded = replace(ifm, name=f"{ifm.name}/padded", shape=shape, constant=None, is_variable=False)
    paddings = Tensor(f"{ifm.name}/paddings", amounts.shape, DType.INT32, constant=Constant(lambda: amounts))
    return Operator("PAD", (ifm, paddings), (padded,), name=padded.name)


def _as_image(tensor: Tensor) -> Tensor:
    """A batch of sequences as a batch of images one row high."""
    batch, width, depth = four_dimensional(tensor.shape)[-3:]
    return Tensor(f"{tensor.name}/image", (batch, 1, width, depth), tensor.dtype, tensor.quantisation)


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)
