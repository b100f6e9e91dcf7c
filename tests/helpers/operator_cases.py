"""Single operators, built to order or at random around the limits of the support rules."""

from itertools import count
from math import prod

import numpy as np

from npuperf.graph import Constant, DType, Graph, Operator, Quantisation, Tensor

UNARY = [
    *("ABS", "CAST", "ELU", "EXP", "FLOOR", "GELU", "HARD_SWISH", "LEAKY_RELU", "LOG", "LOGISTIC", "LOG_SOFTMAX"),
    *("NEG", "QUANTIZE", "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "RSQRT", "SOFTMAX", "SQRT", "TANH"),
]
BINARY = [
    *("ADD", "DIV", "MAXIMUM", "MINIMUM", "MUL", "PRELU", "SQUARED_DIFFERENCE", "SUB"),
    *("EQUAL", "GREATER", "LESS", "SELECT_V2"),
]
_numbers = count()


def tensor(shape, dtype="int8", scale=0.05, zero=0, values=None):
    """8-bit and 16-bit tensors are quantised unless `scale` is None."""
    quantised = scale is not None and (dtype in ("int4", "int8", "uint8", "int16") or zero)
    quantisation = Quantisation((scale,), (zero,)) if quantised else None
    data = None if values is None else np.broadcast_to(values, shape).astype("int8" if dtype == "int4" else dtype)
    constant = None if data is None else Constant(lambda: data)
    return Tensor(f"t{next(_numbers)}", tuple(shape), DType(dtype), quantisation, constant)


def integers(values):
    return tensor(np.shape(values), "int32", values=values)


def like(source, shape=None):
    shape = source.shape if shape is None else tuple(shape)
    return Tensor(f"t{next(_numbers)}", shape, source.dtype, source.quantisation)


def operator(kind, inputs, output, **attributes):
    outputs = (output,) if isinstance(output, Tensor) else tuple(output)
    return Operator(kind, tuple(inputs), outputs, attributes, outputs[0].name if outputs else kind)


def graph_of(*operators):
    """What nothing writes is an input, and what nothing reads is an output."""
    read = dict.fromkeys(t for op in operators for t in op.inputs if t and not t.is_constant and not t.is_variable)
    written = dict.fromkeys(t for op in operators for t in op.outputs)
    inputs, outputs = tuple(t for t in read if t not in written), tuple(t for t in written if t not in read)
    return Graph("main", inputs, outputs, operators)


def _windowed(x, kernel, stride, dilation, padding):
    spans = [1 if padding == "SAME" else (k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
    return [(size - span) // s + 1 for size, span, s in zip(x.shape[1:3], spans, stride, strict=True)]


def _bias(x, depth):
    dtype = {"int16": "int64", "float32": "float32"}.get(x.dtype, "int32")
    return tensor((depth,), dtype, values=0)


def _weights(x, shape, values=1):
    return tensor(shape, x.dtype if x.dtype in ("uint8", "float32") else "int8", values=values)


def convolution(x, kernel=(3, 3), stride=(1, 1), dilation=(1, 1), padding="SAME", depth=8, groups=1, **changes):
    """`groups=None` makes it depthwise. `weights` and `bias` replace those operands; other keywords are attributes."""
    shape = (1, *kernel, depth) if groups is None else (depth, *kernel, x.shape[3] // groups)
    weights, bias = changes.pop("weights", _weights(x, shape)), changes.pop("bias", _bias(x, depth))
    if groups is None:
        changes["depth_multiplier"] = depth // x.shape[3]
    return operator(
        "CONV_2D" if groups else "DEPTHWISE_CONV_2D",
        [x, weights, bias],
        like(x, (x.shape[0], *_windowed(x, kernel, stride, dilation, padding), depth)),
        padding=padding,
        stride_h=stride[0],
        stride_w=stride[1],
        dilation_h_factor=dilation[0],
        dilation_w_factor=dilation[1],
        **changes,
    )


def transposed_convolution(x, kernel, stride, padding="SAME", cropped=0):
    size = [
        size * s + (max(k - s, 0) if padding == "VALID" else 0) - cropped
        for size, k, s in zip(x.shape[1:3], kernel, stride, strict=True)
    ]
    y = like(x, (x.shape[0], *size, 8))
    inputs = [integers(y.shape), _weights(x, (8, *kernel, x.shape[3])), x, _bias(x, 8)]
    return operator("TRANSPOSE_CONV", inputs, y, padding=padding, stride_h=stride[0], stride_w=stride[1])


def fully_connected(x, depth=8, values=1):
    inputs = [x, _weights(x, (depth, x.shape[-1]), values), _bias(x, depth)]
    return operator("FULLY_CONNECTED", inputs, like(x, (prod(x.shape[:-1]), depth)))


def pool(kind, x, kernel, stride=(1, 1), padding="SAME"):
    y = like(x, (x.shape[0], *_windowed(x, kernel, stride, (1, 1), padding), x.shape[3]))
    window = {"filter_height": kernel[0], "filter_width": kernel[1], "stride_h": stride[0], "stride_w": stride[1]}
    return operator(kind, [x], y, padding=padding, **window)


def reduction(kind, x, axes, keep=True):
    reduced = [axis % len(x.shape) for axis in axes]
    shape = [1 if axis in reduced else size for axis, size in enumerate(x.shape) if keep or axis not in reduced]
    return operator(kind, [x, integers(axes)], like(x, shape), keep_dims=keep)


def arg_max(x, axis, dtype="int32"):
    y = tensor(np.delete(x.shape, axis).tolist(), dtype)
    return operator("ARG_MAX", [x, integers(axis)], y, output_type=dtype.upper())


def resize(kind, x, size, **options):
    return operator(kind, [x, integers(size)], like(x, (x.shape[0], *size, x.shape[3])), **options)


def transpose(x, permutation):
    return operator("TRANSPOSE", [x, integers(permutation)], like(x, [x.shape[axis] for axis in permutation]))


def strided_slice(x, steps):
    y = like(x, [-(-size // abs(step)) for size, step in zip(x.shape, steps, strict=True)])
    everything = 2 ** len(steps) - 1
    inputs = [x, integers([0] * len(steps)), integers(x.shape), integers(steps)]
    return operator("STRIDED_SLICE", inputs, y, begin_mask=everything, end_mask=everything)


def _random_window(pick, x):
    padding, dilation = pick(["SAME", "VALID"]), pick([(1, 1), (1, 1), (2, 2), (1, 3)])
    kernel = tuple(
        min(pick([1, 2, 3, 4, 9]), (size - 1) // d + 1) for size, d in zip(x.shape[1:3], dilation, strict=True)
    )
    stride = pick([(1, 1), (2, 2), (3, 3), (4, 4), (1, 4), (5, 2), (2, 1), (1, 2), (9, 9)])
    kind = pick(["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "AVERAGE_POOL_2D", "MAX_POOL_2D"])
    if kind == "TRANSPOSE_CONV":
        return transposed_convolution(x, kernel, stride, padding, cropped=pick([0, 0, 0, min(stride) > 1]))
    if "POOL" in kind:
        return pool(kind, x, kernel, stride, padding)
    groups = pick([1, 1, x.shape[3]]) if kind == "CONV_2D" else None
    depth = 8 if groups == 1 else x.shape[3] * pick([1, 1, 2])
    activation = pick(["NONE", "RELU", "RELU6"])
    return convolution(x, kernel, stride, dilation, padding, depth, groups, fused_activation_function=activation)


def _random_resize(pick, x):
    options = pick([{}, {"align_corners": True}, {"half_pixel_centers": True}])
    factors = pick([(1, 1), (2, 2), (2, 2), (3, 3), (4, 4), (8, 8), (16, 16), (1, 2), (2, 4), (2, 1), (0.5, 0.5)])
    corner = pick([0, 1, 1]) if "align_corners" in options else 0
    size = [max(int((old - corner) * factor) + corner, 1) for old, factor in zip(x.shape[1:3], factors, strict=True)]
    return resize(pick(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]), x, size, **options)


def _random_unary(pick, x):
    kind = pick(UNARY)
    attributes = {"LEAKY_RELU": {"alpha": 0.1}, "SOFTMAX": {"beta": 1.0}}.get(kind, {})
    converts = kind in ("QUANTIZE", "CAST")
    y = tensor(x.shape, pick(["int8", "uint8", "int16", "int32"])) if converts else like(x)
    return operator(kind, [x], y, **attributes)


def _random_binary(pick, x):
    kind = pick(BINARY)
    shape = pick([x.shape, x.shape[-1:], ()])
    other = tensor(shape, x.dtype, scale=pick([0.05, 0.05, 0.1]), values=1 if kind == "PRELU" else pick([None, 1]))
    if kind == "SELECT_V2":
        return operator(kind, [tensor(x.shape, "bool"), x, like(x)], like(x))
    fused = {"fused_activation_function": pick(["NONE", "RELU"])} if kind in ("ADD", "SUB", "MUL") else {}
    y = tensor(x.shape, "bool") if kind in ("GREATER", "LESS", "EQUAL") else like(x)
    return operator(kind, [x, other], y, **fused)


def _random_reduction(pick, x):
    kind, rank = pick(["MEAN", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "ARG_MAX"]), len(x.shape)
    axis = pick(range(-1, rank))
    if kind == "ARG_MAX":
        return arg_max(x, axis, pick(["int32", "int64"]))
    return reduction(kind, x, pick([[axis], [axis], sorted({axis % rank, pick(range(rank))})]), pick([True, False]))


def _random_product(pick, x):
    if len(x.shape) < 2 or pick([True, False]):
        return fully_connected(x, values=pick([1, 1, None]))
    other = tensor((*x.shape[:-2], x.shape[-1], 8), x.dtype, values=pick([None, 1]))
    return operator("BATCH_MATMUL", [x, other], like(x, (*x.shape[:-1], 8)))


def _random_move(pick, x):
    rank, shape = len(x.shape), np.array(x.shape)
    axis = pick(range(rank))
    along = np.arange(rank) == axis
    margins = integers(np.stack([along & (shape > 1)] * 2, axis=1))
    padded = (shape + margins.values().sum(axis=1)).tolist()
    doubled, thinned = (shape * (1 + along)).tolist(), np.where(along, 1, shape).tolist()
    order = list(range(rank))
    gathered = like(x, np.where(along, 3, shape).tolist())
    makers = [
        lambda: operator("RESHAPE", [x, integers([x.elements])], like(x, [x.elements])),
        lambda: operator("EXPAND_DIMS", [x, integers(0)], like(x, (1, *x.shape))),
        lambda: operator("CONCATENATION", [x, like(x)], like(x, doubled), axis=axis),
        lambda: operator("PACK", [x, like(x)], like(x, (2, *x.shape)), axis=0, values_count=2),
        lambda: operator("UNPACK", [x], [like(x, x.shape[1:]) for _ in range(x.shape[0])], axis=0, num=x.shape[0]),
        lambda: operator(
            "SPLIT", [integers(axis), x], [like(x, thinned) for _ in range(x.shape[axis])], num_splits=x.shape[axis]
        ),
        lambda: operator("PAD", [x, margins], like(x, padded)),
        lambda: operator("MIRROR_PAD", [x, margins], like(x, padded), mode="REFLECT"),
        lambda: operator("SLICE", [x, integers([0] * rank), integers(thinned)], like(x, thinned)),
        lambda: operator("TILE", [x, integers(1 + along)], like(x, doubled)),
        lambda: operator("REVERSE_V2", [x, integers([axis])], like(x)),
        lambda: operator("GATHER", [x, tensor((3,), "int32", values=pick([None, 0]))], gathered, axis=axis),
        lambda: strided_slice(x, np.where(along, pick([1, 2, -1]), 1).tolist()),
        lambda: transpose(x, [order.pop(pick(range(len(order)))) for _ in range(rank)]),
    ]
    return pick(makers)()


def random_tensor(generator):
    pick = generator.choice
    dtype = pick(["int8"] * 5 + ["uint8", "int16", "int16", "int32", "float32"])
    sizes = [pick([1, 1, 1, 2]), pick([1, 4, 9, 12]), pick([1, 4, 9, 12]), pick([1, 3, 16, 130])]
    shape = pick([sizes] * 5 + [sizes[1:], sizes[2:], sizes[3:], [2, *sizes]])
    return tensor(shape, dtype, zero=pick([0, 0, 0, 3]) if "int" in dtype else 0)


def random_operator(generator, x):
    """Any operator that can read `x`."""
    makers = [_random_unary, _random_binary, _random_reduction, _random_product, _random_move, _random_move]
    if len(x.shape) == 4:
        makers += [_random_window] * 3 + [_random_resize] * 2
    return generator.choice(makers)(generator.choice, x)
