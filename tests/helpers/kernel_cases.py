"""Every builtin operator alone in a file, with each type of operand, and with the variations that kernels refuse."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from operator_cases import (
    convolution,
    fully_connected,
    graph_of,
    integers,
    like,
    operator,
    pool,
    reduction,
    resize,
    strided_slice,
    tensor,
    transpose,
    transposed_convolution,
)
from tflite_writer import tflite_bytes

from npuperf.graph import DType, Graph, Quantisation, Tensor
from npuperf.readers.tflite.newer_schema import BUILTINS

TYPES = ("float32", "float16", "int8", "uint8", "int16", "int32", "uint32", "int64", "bool")
IMAGE = (1, 4, 4, 4)
# The scales that TFLite's specification fixes for an 8-bit result, with its zero point.
_FIXED_RESULTS = {
    "SOFTMAX": (1 / 256, -128),
    "LOGISTIC": (1 / 256, -128),
    "TANH": (1 / 128, 0),
    "L2_NORMALIZATION": (1 / 128, 0),
    "LOG_SOFTMAX": (16 / 256, 127),
}
_TAKE_ANY_WEIGHTS = (("UNIDIRECTIONAL_SEQUENCE_LSTM", "float32"), ("TRANSPOSE_CONV", "int16"))
_UNARY = """
    ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH L2_NORMALIZATION LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION LOG LOG_SOFTMAX
    LOGICAL_NOT LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SOFTMAX SQRT SQUARE TANH
    ZEROS_LIKE
"""
_BINARY = """
    ADD ADD_N ATAN2 DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM MUL POW PRELU SQUARED_DIFFERENCE SUB
"""
_COMPARISONS = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"
_REDUCTIONS = "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM"


def _ones(source, shape):
    return tensor(shape, source.dtype, source.quantisation and source.quantisation.scales[0], values=1)


def _unary(kind, x):
    y = like(x)
    if kind in _FIXED_RESULTS and x.quantisation:
        scale, zero = (2**-15, 0) if x.dtype == "int16" else _FIXED_RESULTS[kind]
        y = replace(y, quantisation=Quantisation((scale,), (zero,)))
    return operator(kind, [x], y, **{"LEAKY_RELU": {"alpha": 0.1}, "SOFTMAX": {"beta": 1.0}}.get(kind, {}))


def _for_any_rank(x):
    shape, rank = x.shape, len(x.shape)
    head, last = shape[:-1], shape[-1]
    margins, padded = integers([[0, 0]] * (rank - 1) + [[1, 1]]), (*head, last + 2)
    halves = [like(x, (*head, last // 2)) for _ in range(2)]
    yield from (_unary(kind, x) for kind in _UNARY.split())
    yield from (operator(kind, [x, _ones(x, shape)], like(x)) for kind in _BINARY.split())
    yield from (operator(kind, [x, _ones(x, (last,))], like(x)) for kind in _BINARY.split() if kind != "ADD_N")
    for other in (shape, (last,)):
        flags = tensor(shape, "bool")
        yield from (operator(kind, [flags, _ones(flags, other)], like(flags)) for kind in ("LOGICAL_AND", "LOGICAL_OR"))
        yield from (operator(kind, [x, _ones(x, other)], tensor(shape, "bool")) for kind in _COMPARISONS.split())
        yield operator("SELECT_V2", [tensor(shape, "bool"), x, like(x, other)], like(x))
    yield from (reduction(kind, x, [rank - 1]) for kind in _REDUCTIONS.split())
    for kind in ("ARG_MAX", "ARG_MIN"):
        yield operator(kind, [x, integers(rank - 1)], tensor(head, "int32"), output_type="INT32")
    yield operator("SELECT", [tensor(shape, "bool"), x, like(x)], like(x))
    yield operator("RESHAPE", [x, integers([x.elements])], like(x, [x.elements]))
    yield operator("EXPAND_DIMS", [x, integers(0)], like(x, (1, *shape)))
    yield operator("SQUEEZE", [x], like(x, shape[1:]), squeeze_dims=(0,))
    yield operator("SHAPE", [x], tensor((rank,), "int32"), out_type="INT32")
    yield operator("CONCATENATION", [x, like(x)], like(x, (*head, 2 * last)), axis=rank - 1)
    yield operator("PACK", [x, like(x)], like(x, (2, *shape)), axis=0, values_count=2)
    yield operator("UNPACK", [x], [like(x, shape[1:])], axis=0, num=1)
    yield operator("SPLIT", [integers(rank - 1), x], halves, num_splits=2)
    yield operator("SPLIT_V", [x, integers([last // 2] * 2), integers(rank - 1)], halves, num_splits=2)
    yield operator("PAD", [x, margins], like(x, padded))
    yield operator("PADV2", [x, margins, _ones(x, ())], like(x, padded))
    yield operator("MIRROR_PAD", [x, margins], like(x, padded), mode="REFLECT")
    yield operator("SLICE", [x, integers([0] * rank), integers(halves[0].shape)], halves[0])
    yield strided_slice(x, [1] * (rank - 1) + [2])
    yield transpose(x, list(reversed(range(rank))))
    yield operator("TILE", [x, integers([2] + [1] * (rank - 1))], like(x, (2, *shape[1:])))
    yield operator("BROADCAST_TO", [x, integers((2, *shape[1:]))], like(x, (2, *shape[1:])))
    yield operator("FILL", [integers(shape), like(x, ())], like(x))
    yield operator("REVERSE_V2", [x, integers([rank - 1])], like(x))
    yield operator("CUMSUM", [x, integers(rank - 1)], like(x))
    yield operator("GATHER", [x, integers([0, 1])], halves[0], axis=rank - 1)
    yield operator("GATHER_ND", [x, integers([[0]])], like(x))
    yield operator("EMBEDDING_LOOKUP", [integers([0]), x], like(x))
    yield operator("DYNAMIC_UPDATE_SLICE", [x, halves[0], integers([0] * rank)], like(x))
    yield operator("TOPK_V2", [x, integers(2)], [halves[0], tensor(halves[0].shape, "int32")])
    yield operator("BATCH_MATMUL", [x, like(x, (*shape[:-2], last, 2))], halves[0])
    yield fully_connected(x)


def _for_images(x):
    yield convolution(x)
    yield convolution(x, groups=2)
    yield convolution(x, dilation=(2, 2), bias=None)
    yield convolution(x, groups=None)
    yield transposed_convolution(x, (2, 2), (2, 2))
    yield from (pool(kind, x, (2, 2)) for kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"))
    yield from (resize(kind, x, (8, 8)) for kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"))
    yield operator("DEPTH_TO_SPACE", [x], like(x, (1, 8, 8, 1)), block_size=2)
    yield operator("SPACE_TO_DEPTH", [x], like(x, (1, 2, 2, 16)), block_size=2)
    blocks, batched = [integers([2, 2]), integers([[0, 0], [0, 0]])], like(x, (4, 2, 2, 4))
    yield operator("SPACE_TO_BATCH_ND", [x, *blocks], batched)
    yield operator("BATCH_TO_SPACE_ND", [batched, *blocks], like(x))
    yield operator("BROADCAST_ARGS", [like(x, (2,)), like(x, (2,))], like(x, (2,)))
    yield from (_lstm(x), _svdf(x))


def _state(source, shape, dtype=None):
    return replace(tensor(shape, dtype or source.dtype, 2**-11), is_variable=True)


def _lstm(x, **others):
    """`others` are optional operands, by position."""
    is_float = x.dtype.is_float
    matrices = [tensor((4, 4), x.dtype if is_float else "int8", values=1) for _ in range(8)]
    biases = [tensor((4,), {"int8": "int32", "int16": "int64"}.get(x.dtype, x.dtype), values=0) for _ in range(4)]
    states = _state(x, (1, 4)), _state(x, (1, 4), None if is_float else "int16")
    inputs = [like(x, (1, 4, 4)), *matrices, None, None, None, *biases, None, None, *states, None, None, None, None]
    for position, value in others.items():
        inputs[int(position[1:])] = value
    return operator("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, like(x, (1, 4, 4)), fused_activation_function="TANH")


def _svdf(x):
    features, time, bias = (x.dtype,) * 3 if x.dtype.is_float else ("int8", "int16", "int32")
    weights = [tensor((2, 4), features, values=1), tensor((2, 3), time, values=1)]
    inputs = [like(x, (1, 4)), *weights, _with_bias_scale(tensor((2,), bias, values=0), 0.05 * 2**-11)]
    activation = {"fused_activation_function": "RELU"}
    return operator("SVDF", [*inputs, _state(x, (1, 6), time)], like(x, (1, 2)), rank=1, **activation)


def _with_bias_scale(bias, scale):
    return bias if bias.dtype.is_float else replace(bias, quantisation=Quantisation((scale,), (0,)))


def _with_input(op, position, new):
    return replace(op, inputs=(*op.inputs[:position], new, *op.inputs[position + 1 :]))


def _with_options(op, **options):
    return replace(op, attributes={**op.attributes, **options})


def _retyped(source, dtype):
    return tensor(source.shape, dtype, values=source.values())


def _usual(shape, dtype):
    x = tensor(shape, dtype, scale=2**-12 if dtype == "int16" else 0.05)
    for op in (*_for_any_rank(x), *(_for_images(x) if shape == IMAGE else ())):
        bias = op.inputs[-1]
        if op.kind in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED") and x.quantisation and bias:
            op = _with_input(op, 2, _with_bias_scale(bias, x.quantisation.scales[0] * 0.05))
        yield op


def _with_other_settings(op):
    """Each shape, axis or index as an input of the network, and all of them in 64 bits."""
    wide = op
    for at, setting in enumerate(op.inputs):
        if setting and setting.is_constant and setting.dtype == "int32":
            wide = _with_input(wide, at, _retyped(setting, "int64"))
            yield _with_input(op, at, replace(setting, constant=None)), setting.values()
    if wide is not op:
        yield wide


def _with_other_scales(op):
    if (own := op.outputs[0].quantisation) and own.scales:
        for other in (replace(own, scales=(own.scales[0] * 2,)), replace(own, zero_points=(3,))):
            yield replace(op, outputs=tuple(replace(result, quantisation=other) for result in op.outputs))


def _with_other_weights(op):
    positions = {"UNIDIRECTIONAL_SEQUENCE_LSTM": range(1, 9), "SVDF": (1, 2)}.get(op.kind, (1,))
    own = op.inputs[2 if op.kind == "TRANSPOSE_CONV" else 0].dtype
    for dtype in ("float32", "int4", "int8", "int16"):
        # These invoke with weights of any type, which they then misread.
        if (op.kind == "PRELU" and own != "int16") or (op.kind, own) in _TAKE_ANY_WEIGHTS:
            break
        new = op
        for at in positions:
            new = _with_input(new, at, tensor(op.inputs[at].shape, dtype, values=1))
        yield new


def _unusual():
    layers = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL", "PRELU", "SVDF")
    for dtype in ("float32", "int8", "int16"):
        for op in _usual(IMAGE, dtype):
            if op.kind in (*layers, "UNIDIRECTIONAL_SEQUENCE_LSTM"):
                yield from _with_other_weights(op)
            yield from _with_other_settings(op) if dtype == "float32" else _with_other_scales(op)
            if op.kind in ("ARG_MAX", "ARG_MIN"):
                yield _with_options(replace(op, outputs=(_retyped(op.outputs[0], "int64"),)), output_type="INT64")
            if op.kind == "EMBEDDING_LOOKUP":
                yield replace(op, outputs=(tensor(IMAGE, "float32"),))
            if op.kind == "SOFTMAX" and dtype == "int8":
                yield replace(op, outputs=(tensor(IMAGE, "int16", 2**-16, -32768),))
    for source in TYPES:
        for result in TYPES:
            for kind in ("CAST", "QUANTIZE", "DEQUANTIZE"):
                if kind == "CAST" or (result == "float32") == (kind == "DEQUANTIZE"):
                    ends = (_with_bias_scale(tensor(IMAGE, dtype), 0.05) for dtype in (source, result))
                    yield operator(kind, [next(ends)], next(ends))
    x, vector = tensor(IMAGE, "float32"), tensor((4,), "float32", values=1)
    yield _lstm(x, _9=vector, _10=vector, _11=vector)
    yield _lstm(x, _16=tensor((4, 4), "float32", values=1))
    yield _lstm(x, _20=vector, _21=vector, _22=vector, _23=vector)
    yield _lstm(x, _1=None, _5=None, _12=None)
    for signature in ((0,), (1, 2)):
        yield operator("RELU", [replace(x, dynamic_axes=signature)], replace(like(x), dynamic_axes=signature))
    yield _with_input(fully_connected(x), 1, tensor((8, 4), "float32"))
    yield _with_input(convolution(x), 1, tensor((8, 3, 3, 4), "float32"))
    yield convolution(x, groups=None, depth=4)
    yield operator("GATHER", [x, integers([[0, 1]])], like(x, (1, 2, 4, 4)), axis=1, batch_dims=1)
    both = {"align_corners": True, "half_pixel_centers": True}
    yield from (resize(kind, x, (8, 8), **both) for kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"))
    yield operator("REVERSE_V2", [x, integers([1, 2])], like(x))
    yield operator("REVERSE_V2", [x, integers([1, 3])], like(x))


def _with_state_or_bodies(dtype):
    x, handle, flag = tensor((1, 4), dtype), Tensor("handle", (), DType.OPAQUE), tensor((1,), "bool")
    named = operator("VAR_HANDLE", [], handle, container="", shared_name="state")
    uses = operator("ASSIGN_VARIABLE", [handle, x], []), operator("READ_VARIABLE", [handle], like(x))
    yield graph_of(named, *uses), []
    inner = like(x)
    body = graph_of(operator("RESHAPE", [inner, integers(x.shape)], like(x)))
    for branch in (body, graph_of(operator("SIGN", [inner], like(x)))):
        yield graph_of(operator("IF", [flag, x], like(x), then_subgraph_index=1, else_subgraph_index=1)), [branch]
    never = operator("LOGICAL_NOT", [tensor((1,), "bool", values=True)], like(flag))
    test = Graph("test", (like(x),), never.outputs, (never,))
    yield graph_of(operator("WHILE", [x], like(x), cond_subgraph_index=1, body_subgraph_index=2)), [test, body]
    start = operator("CALL_ONCE", [], [], init_subgraph_index=1)
    yield graph_of(start, *body.operators), [Graph("start", (), (), (never,))]
    yield graph_of(operator("STABLEHLO_COMPOSITE", [x], like(x), name="any", decomposition_subgraph_index=1)), [body]


def _label(graph):
    def text(one):
        return f"{one.dtype}{list(one.shape)}{'c' if one.is_constant else ''}" if one else "-"

    return "; ".join(
        f"{op.kind} {' '.join(map(text, op.inputs))} -> {' '.join(map(text, op.outputs))}" for op in graph.operators
    )


def _inputs_of(graph, setting=None):
    """Ones suit every kernel. A setting that has become an input gets the values that it had."""
    return [
        setting if setting is not None and one.dtype == "int32" else np.ones(one.shape, one.dtype.value)
        for one in graph.inputs
    ]


def cases() -> Iterator[tuple[str, bytes, list[np.ndarray]]]:
    """Each with a label, its file and the values of its inputs."""
    usual = [op for dtype in TYPES for op in _usual(IMAGE, dtype)]
    deep = [op for rank in (5, 6, 7) for op in _usual((1,) * (rank - 3) + (2, 2, 4), "float32")]
    for op in (*usual, *deep, *_unusual()):
        op, setting = op if isinstance(op, tuple) else (op, None)
        yield _label(graph := graph_of(op)), tflite_bytes(graph), _inputs_of(graph, setting)
    for dtype in TYPES:
        for graph, bodies in _with_state_or_bodies(dtype):
            yield " / ".join(map(_label, (graph, *bodies))), tflite_bytes(graph, bodies), _inputs_of(graph)


def bare_operators(custom):
    """For each builtin, and some custom names, a graph that has only the name. A runtime looks up names first."""
    x = tensor((1, 4), "float32")
    options = {"STABLEHLO_CASE": {"branch_subgraph_indices": ()}}
    kinds = (kind for kind in (*BUILTINS.values(), *custom) if kind != "CUSTOM")
    return {kind: graph_of(operator(kind, [x], like(x), **options.get(kind, {}))) for kind in kinds}
