"""Operators on each side of every limit, with the NPUs that refuse them. The Vela tests confirm each verdict."""

from dataclasses import replace

import numpy as np
from operator_cases import (
    arg_max,
    convolution,
    fully_connected,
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

from npuperf.graph import Quantisation

NONE, U55, U85 = set(), {"ethos-u55"}, {"ethos-u85"}
BOTH = U55 | U85
BILINEAR, NEAREST = "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"


def image(height=16, width=16, depth=8, dtype="int8", **options):
    return tensor((1, height, width, depth), dtype, **options)


def unary(kind, x, **attributes):
    return operator(kind, [x], like(x), **attributes)


def binary(kind, x, other=None, **attributes):
    return operator(kind, [x, other or like(x)], like(x), **attributes)


def matmul(dtype, depth=8):
    return operator(
        "BATCH_MATMUL", [tensor((1, 2, depth), dtype), tensor((1, depth, 4), dtype)], tensor((1, 2, 4), dtype)
    )


def scatter(indices):
    inputs = [integers(indices), tensor((len(indices), 4)), integers([8, 4])]
    return operator("SCATTER_ND", inputs, tensor((8, 4)))


def gather(axis):
    return operator("GATHER", [tensor((3, 3)), tensor((3,), "int32")], tensor((3, 3)), axis=axis)


def wide_bias(value):
    return convolution(image(dtype="int16"), bias=tensor((8,), "int64", values=value))


PER_CHANNEL = Quantisation((0.1,) * 8, (0,) * 8, axis=3)
SIX_AXES = (2, 2, 16, 16, 16, 17)

CASES = {
    "convolution": (convolution(image()), NONE),
    "batch of 2": (convolution(tensor((2, 8, 8, 8))), NONE),
    "uint8": (convolution(image(dtype="uint8")), NONE),
    "int16": (convolution(image(dtype="int16")), NONE),
    "float": (convolution(image(dtype="float32")), BOTH),
    "groups": (convolution(image(), groups=2), NONE),
    "unknown kind": (unary("FLOOR", image()), BOTH),
    "comparison": (operator("GREATER", [image(), image()], image(dtype="bool")), U55),
    "bool reshape": (operator("RESHAPE", [tensor((2, 4), "bool"), integers([8])], tensor((8,), "bool")), U55),
    "int32 add": (binary("ADD", image(dtype="int32")), NONE),
    "int32 add with ReLU": (binary("ADD", image(dtype="int32"), fused_activation_function="RELU"), U55),
    "int32 abs": (unary("ABS", image(dtype="int32")), U55),
    "int64 reshape": (operator("RESHAPE", [tensor((2, 4), "int64"), integers([8])], tensor((8,), "int64")), U55),
    "int32 zero point": (binary("ADD", image(dtype="int32", zero=1)), BOTH),
    "int16 zero point": (binary("ADD", image(dtype="int16", zero=1)), U85),
    "constant scalar": (binary("ADD", image(), tensor((), values=1)), NONE),
    "computed scalar": (binary("ADD", image(), tensor(())), BOTH),
    "no scale": (binary("ADD", image(scale=None)), BOTH),
    "huge scale": (unary("RELU", image(scale=2.0**32)), BOTH),
    "transpose without scale": (transpose(image(scale=None), [0, 2, 1, 3]), NONE),
    "per-channel map": (binary("ADD", replace(image(), quantisation=PER_CHANNEL)), BOTH),
    "int16 ELU": (unary("ELU", image(dtype="int16")), BOTH),
    "int16 GELU": (unary("GELU", image(dtype="int16")), BOTH),
    "uint8 LOG": (unary("LOG", image(dtype="uint8")), BOTH),
    "uint8 RSQRT": (unary("RSQRT", image(dtype="uint8")), BOTH),
    "maximum": (binary("MAXIMUM", image()), NONE),
    "maximum of two scales": (binary("MAXIMUM", image(), image(scale=0.1)), BOTH),
    "computed bias": (convolution(image(), bias=tensor((8,), "int32")), BOTH),
    "int16 weights": (convolution(image(dtype="int16"), weights=tensor((8, 3, 3, 8), "int16", values=1)), BOTH),
    "bias below 2^39": (wide_bias(2**39 - 1), NONE),
    "bias of 2^40": (wide_bias(2**40), U55),
    "bias of 2^48": (wide_bias(2**48), BOTH),
    "weight sum at the limit": (fully_connected(tensor((1, 2**16)), 1, values=127), NONE),
    "weight sum past it": (fully_connected(tensor((1, 2**16)), 1, values=-128), BOTH),
    "int16 weight sum": (fully_connected(tensor((1, 2**16), "int16"), 1, values=-128), U55),
    "stride 4, padded": (convolution(image(), (5, 5), (4, 4)), U55),
    "stride 4, valid": (convolution(image(), (5, 5), (4, 4), padding="VALID"), NONE),
    "stride 4, SAME adds nothing": (convolution(image(), (4, 4), (4, 4)), NONE),
    "stride 4, dilated": (convolution(image(), (2, 2), (4, 4), (2, 2), "VALID"), U55),
    "stride 4 to one output": (convolution(image(4, 4), (5, 5), (4, 4)), NONE),
    "depthwise stride 3": (convolution(image(), stride=(3, 3), groups=None), NONE),
    "depthwise stride 4": (convolution(image(), stride=(4, 4), padding="VALID", groups=None), U55),
    "padded average of 8": (pool("AVERAGE_POOL_2D", image(), (8, 8)), NONE),
    "padded average of 9": (pool("AVERAGE_POOL_2D", image(), (9, 9)), BOTH),
    "valid average of 9": (pool("AVERAGE_POOL_2D", image(), (9, 9), padding="VALID"), NONE),
    "pool of 256 rows": (pool("MAX_POOL_2D", image(256, 1), (256, 1), padding="VALID"), NONE),
    "pool of 257 rows": (pool("MAX_POOL_2D", image(257, 1), (257, 1), padding="VALID"), BOTH),
    "transposed stride 2": (transposed_convolution(image(), (3, 3), (2, 2)), NONE),
    "transposed stride 3": (transposed_convolution(image(), (3, 3), (3, 3)), U55),
    "transposed row": (transposed_convolution(image(1), (1, 3), (1, 2)), NONE),
    "transposed 1x2": (transposed_convolution(image(), (1, 3), (1, 2)), U55),
    "transposed, cropped": (transposed_convolution(image(), (3, 3), (2, 2), cropped=1), BOTH),
    "computed weights": (fully_connected(tensor((1, 16)), values=None), NONE),
    "int8 product": (matmul("int8"), NONE),
    "int16 product": (matmul("int16"), U55),
    "deep product": (matmul("int8", 2**16 + 1), U55),
    "mean of a plane": (reduction("MEAN", image(), [1, 2]), NONE),
    "int32 mean": (reduction("MEAN", image(dtype="int32"), [1, 2]), BOTH),
    "mean of batches": (reduction("MEAN", tensor((2, 4, 4, 8)), [1, 2]), BOTH),
    "mean over depth": (reduction("MEAN", image(), [3]), BOTH),
    "mean over a row's depth": (reduction("MEAN", image(1), [3]), NONE),
    "mean of 4096": (reduction("MEAN", image(1, 4096, 1), [2]), NONE),
    "mean of 4097": (reduction("MEAN", image(1, 4097, 1), [2]), BOTH),
    "wide int16 mean": (reduction("MEAN", image(257, 256, 1, "int16"), [1, 2]), BOTH),
    "arg max of 127": (arg_max(image(depth=127), 3), NONE),
    "arg max of 128": (arg_max(image(depth=128), 3), U55),
    "arg max over width": (arg_max(image(), 2), U55),
    "softmax of 256x256": (unary("SOFTMAX", image(256, 256, 2), beta=1.0), NONE),
    "softmax of 257x256": (unary("SOFTMAX", image(257, 256, 2), beta=1.0), BOTH),
    "bilinear x8": (resize(BILINEAR, image(4, 4), (32, 32)), NONE),
    "bilinear x16": (resize(BILINEAR, image(4, 4), (64, 64)), U55),
    "bilinear x3": (resize(BILINEAR, image(4, 4), (12, 12)), BOTH),
    "bilinear of a pixel": (resize(BILINEAR, image(1, 1), (33, 33)), NONE),
    "aligned x2": (resize(BILINEAR, image(4, 4), (7, 7), align_corners=True), NONE),
    "half-pixel x2": (resize(BILINEAR, image(4, 4), (8, 8), half_pixel_centers=True), NONE),
    "half-pixel x4": (resize(BILINEAR, image(4, 4), (16, 16), half_pixel_centers=True), U55),
    "both grids": (resize(NEAREST, image(4, 4), (7, 7), align_corners=True, half_pixel_centers=True), U85),
    "nearest x3": (resize(NEAREST, image(4, 4), (12, 12)), U55),
    "nearest x2, x4": (resize(NEAREST, image(4, 4), (8, 16)), U55),
    "nearest row": (resize(NEAREST, image(1, 4), (1, 8)), NONE),
    "nearest x1025": (resize(NEAREST, image(1, 2), (1, 2050)), BOTH),
    "step along width": (strided_slice(image(), [1, 1, 2, 1]), NONE),
    "step along depth": (strided_slice(image(), [1, 1, 1, 2]), BOTH),
    "reverse": (binary("REVERSE_V2", image(), integers([1])), U55),
    "int32 transpose": (transpose(image(dtype="int32"), [0, 2, 1, 3]), NONE),
    "int32 rotation": (transpose(image(dtype="int32"), [0, 3, 1, 2]), U55),
    "long transpose": (transpose(image(1, 2, 2**16 + 1), [0, 1, 3, 2]), U55),
    "large transpose": (transpose(tensor(SIX_AXES), [1, 0, 3, 2, 5, 4]), U55),
    "nine axes": (transpose(tensor((2,) * 9), np.arange(9)[::-1].tolist()), BOTH),
    "gather rows": (gather(0), U55),
    "gather columns": (gather(1), BOTH),
    "scatter": (scatter([[1], [5]]), U55),
    "scatter twice": (scatter([[1], [1]]), BOTH),
}

# Where one of these is refused, Vela does not fall back to the CPU but fails.
FATAL_CASES = {
    "sign bit": (convolution(image(), fused_activation_function="SIGN_BIT"), BOTH),
    "computed paddings": (operator("PAD", [image(), tensor((4, 2), "int32")], image(18, 18)), BOTH),
    "4-bit weights": (convolution(image(), weights=tensor((8, 3, 3, 8), "int4", values=1)), BOTH),
    "computed kernel": (convolution(image(), weights=tensor((8, 3, 3, 8))), U55),
    "int32 input": (fully_connected(tensor((1, 16), "int32")), BOTH),
    "int16 hard swish": (unary("HARD_SWISH", image(dtype="int16")), BOTH),
    "int16 arg max": (arg_max(image(dtype="int16"), 3), BOTH),
    "batched resize": (resize(NEAREST, tensor((2, 4, 4, 8)), (8, 8)), U55),
}


def split_dilation(size=12, result=12, one_dimensional=False, activation="NONE"):
    """A 3-wide convolution dilated by 2, in the form that TensorFlow exports."""
    axes, margin = 1 if one_dimensional else 2, (result + 4 - size) // 2
    x, block = tensor((1, *[size] * axes, 8)), integers([2] * axes)
    batched = like(x, (2**axes, *[size // 2 + margin] * axes, 8))
    operators = [operator("SPACE_TO_BATCH_ND", [x, block, integers([[margin, margin]] * axes)], batched)]

    def then(kind, parameters, shape):
        operators.append(operator(kind, [operators[-1].outputs[0], *parameters], like(x, shape)))

    if one_dimensional:
        then("EXPAND_DIMS", [integers(1)], (2, 1, *batched.shape[1:]))
    kernel = (1 if one_dimensional else 3, 3)
    operators.append(
        convolution(operators[-1].outputs[0], kernel, padding="VALID", fused_activation_function=activation)
    )
    if one_dimensional:
        then("RESHAPE", [integers([2, result // 2, 8])], (2, result // 2, 8))
    then("BATCH_TO_SPACE_ND", [block, integers([[0, 0]] * axes)], (1, *[result] * axes, 8))
    return operators


def variable(dtype):
    """Read a variable, and write its absolute value back."""
    handle, value = tensor((), "opaque"), tensor((1, 8), dtype)
    updated = like(value)
    return [
        operator("VAR_HANDLE", [], handle, shared_name="state"),
        operator("READ_VARIABLE", [handle], value),
        operator("ABS", [value], updated),
        operator("ASSIGN_VARIABLE", [handle, updated], []),
        binary("ADD", updated),
    ]
