"""Convolutions, fully connected layers and matrix products."""

from math import prod

from npuperf.graph import Operator, Tensor
from npuperf.graph.kinds import onnx, tflite
from npuperf.ops.counts import Counts
from npuperf.ops.operands import ALL, input_elements, operand, operands, output_elements, rows
from npuperf.ops.registry import register_operator
from npuperf.ops.roles import bias_of, ifm_of, kernel_of, maps_of
from npuperf.ops.rules.elementwise import ADD, MULTIPLY, TANH_GELU, activation

_MAC = Counts(macs=1)


def _layer(operator: Operator, macs: int) -> Counts:
    after_sum = activation(operator) if bias_of(operator) is None else ADD + activation(operator)
    return _MAC * macs + after_sum * output_elements(operator)


def _dot_products(operator: Operator, length: int) -> Counts:
    """Each output element is a dot product of this length."""
    return _layer(operator, output_elements(operator) * length)


def _after_first_axis(weights: Tensor) -> int:
    return prod(weights.shape[1:])


@register_operator(tflite("CONV_2D"), onnx("Conv NhwcConv CausalConvWithState"), min_inputs=2, kernel=1, bias=2)
@register_operator(
    onnx("QLinearConv"), min_inputs=8, kernel=3, kernel_zero_point=5, bias=8, settings=(1, 2, 4, 5, 6, 7)
)
@register_operator(onnx("ConvInteger"), min_inputs=2, kernel=1, kernel_zero_point=3, settings=(2, 3))
def convolution(operator: Operator) -> Counts:
    # In either format the weights' first axis is the output channel, and they hold only their group's inputs.
    return _dot_products(operator, _after_first_axis(kernel_of(operator)))


@register_operator(onnx("FusedConv NhwcFusedConv"), min_inputs=2, kernel=1, bias=2)
def convolution_with_residual(operator: Operator) -> Counts:
    _, *residuals = maps_of(operator)
    return convolution(operator) + ADD * len(residuals) * output_elements(operator)


@register_operator(onnx("DeformConv"), min_inputs=3, kernel=1, bias=3)
def deformable_convolution(operator: Operator) -> Counts:
    (ifm, _, *masks), weights = maps_of(operator), kernel_of(operator)
    samples = ifm.shape[0] * ifm.shape[1] * prod(weights.shape[2:]) * prod(operator.outputs[0].shape[2:])
    corners = 2 ** (len(weights.shape) - 2)
    sampling = Counts(multiplies=corners, adds=corners - 1) + MULTIPLY * len(masks)
    return convolution(operator) + sampling * samples


@register_operator(tflite("DEPTHWISE_CONV_2D"), min_inputs=2, kernel=1, bias=2)
def depthwise_convolution(operator: Operator) -> Counts:
    _, height, width, _ = kernel_of(operator).shape
    return _dot_products(operator, height * width)


@register_operator(tflite("CONV_3D"), min_inputs=2, kernel=1, bias=2)
def convolution_3d(operator: Operator) -> Counts:
    return _dot_products(operator, rows(kernel_of(operator)))


@register_operator(tflite("STABLEHLO_CONVOLUTION"), min_inputs=2, kernel=1)
def general_convolution(operator: Operator) -> Counts:
    weights = kernel_of(operator)
    output_channels = weights.shape[operator.attributes["kernel_output_feature_dimension"]]
    return _dot_products(operator, weights.elements // output_channels)


@register_operator(tflite("TRANSPOSE_CONV CONV_3D_TRANSPOSE"), min_inputs=3, kernel=1, bias=3, settings=(0,))
@register_operator(tflite("Convolution2DTransposeBias"), min_inputs=2, kernel=1, bias=2)
def transposed_convolution(operator: Operator) -> Counts:
    return _layer(operator, ifm_of(operator).elements * rows(kernel_of(operator)))


@register_operator(onnx("ConvTranspose"), min_inputs=2, kernel=1, bias=2)
@register_operator(onnx("ConvTransposeWithDynamicPads"), min_inputs=2, kernel=1, bias=3, settings=(2,))
def onnx_transposed_convolution(operator: Operator) -> Counts:
    return _layer(operator, input_elements(operator) * _after_first_axis(kernel_of(operator)))


@register_operator(tflite("FULLY_CONNECTED"), min_inputs=2, kernel=1, bias=2)
def fully_connected(operator: Operator) -> Counts:
    return _dot_products(operator, kernel_of(operator).shape[-1])


def _inner_length(operator: Operator, *transpose_flags: str) -> int:
    shape = operand(operator, 0).shape
    is_transposed = len(shape) > 1 and any(map(operator.attributes.get, transpose_flags))
    return shape[-2 if is_transposed else -1]


@register_operator(tflite("BATCH_MATMUL"), onnx("MatMul MatMulInteger16"), min_inputs=2, weights=(0, 1))
@register_operator(onnx("MatMulInteger"), min_inputs=2, kernel=1, kernel_zero_point=3, weights=(0, 1), settings=(2, 3))
@register_operator(
    onnx("QLinearMatMul"), min_inputs=8, kernel=3, kernel_zero_point=5, weights=(0, 3), settings=(1, 2, 4, 5, 6, 7)
)
@register_operator(onnx("MatMulBnb4 MatMulFpQ4"), min_inputs=3, kernel=1, settings=(2,))
@register_operator(onnx("DynamicQuantizeMatMul"), min_inputs=3, kernel=1, kernel_zero_point=3, bias=4, settings=(2, 3))
@register_operator(onnx("MatMulNBits"), min_inputs=3, kernel=1, bias=5, settings=(2, 3, 4))
@register_operator(onnx("GroupedMatMul"), min_inputs=3, kernel=1, bias=3)
def matrix_product(operator: Operator) -> Counts:
    return _dot_products(operator, _inner_length(operator, "adj_x"))


@register_operator(onnx("FusedMatMul TransposeMatMul FusedMatMulActivation"), min_inputs=2, weights=(0, 1))
def fused_matrix_product(operator: Operator) -> Counts:
    length = _inner_length(operator, "transA")
    if operator.attributes.get("transBatchA") and operator.attributes.get("transA"):
        length = operand(operator, 0).shape[0]
    return _dot_products(operator, length) + _scaling(operator, "alpha")


def _scaling(operator: Operator, factor: str) -> Counts:
    return Counts() if operator.attributes.get(factor, 1) == 1 else MULTIPLY * output_elements(operator)


@register_operator(onnx("Gemm FusedGemm"), min_inputs=2, bias=2, weights=(0, 1, 2))
@register_operator(onnx("GemmFloat8"), min_inputs=2, bias=2, weights=(0, 1, 2), settings=(3, 4, 5))
def gemm(operator: Operator) -> Counts:
    scaling = _scaling(operator, "alpha")
    if bias_of(operator):
        scaling += _scaling(operator, "beta")
    return _dot_products(operator, _inner_length(operator, "transA")) + scaling


@register_operator(onnx("GemmFastGelu"), min_inputs=2, kernel=1, bias=2)
def gemm_with_gelu(operator: Operator) -> Counts:
    return _dot_products(operator, _inner_length(operator)) + TANH_GELU * output_elements(operator)


@register_operator(
    onnx("QGemm"), min_inputs=6, kernel=3, kernel_zero_point=5, bias=6, weights=(0, 3, 6), settings=(1, 2, 4, 5, 7, 8)
)
@register_operator(
    onnx("MatMulIntegerToFloat"),
    min_inputs=4,
    kernel=1,
    kernel_zero_point=5,
    bias=6,
    weights=(0, 1, 6),
    settings=(2, 3, 4, 5),
)
def quantised_gemm(operator: Operator) -> Counts:
    return _dot_products(operator, _inner_length(operator, "transA"))


@register_operator(tflite("STABLEHLO_DOT_GENERAL"), min_inputs=2, weights=(0, 1))
def general_dot_product(operator: Operator) -> Counts:
    shape = operand(operator, 0).shape
    return _dot_products(operator, prod(shape[axis] for axis in operator.attributes["lhs_contracting_dimensions"]))


@register_operator(onnx("Einsum"), weights=ALL)
def contraction(operator: Operator) -> Counts:
    """Operands are contracted in pairs from the left, and an index is summed once nothing later needs it."""
    terms, arrow, result = operator.attributes["equation"].replace(" ", "").partition("->")
    tensors = operands(operator, len(operator.inputs))
    indices = [_index_sizes(term, tensor) for term, tensor in zip(terms.split(","), tensors, strict=True)]
    kept = set(result) if arrow else {letter for letter in terms if terms.count(letter) == 1}
    if "..." in (result if arrow else terms):
        kept |= {index for sizes in indices for index in sizes if index.startswith("...")}
    running, *others = indices
    if not others:
        return ADD * (prod(running.values()) - output_elements(operator))
    counts = Counts()
    for position, sizes in enumerate(others, 1):
        joint = running | {index: size for index, size in sizes.items() if size != 1 or index not in running}
        needed = kept.union(*others[position:])
        running = {index: size for index, size in joint.items() if index in needed}
        # With no index to sum over, it is an elementwise or outer product.
        counts += (Counts(macs=1) if len(running) < len(joint) else MULTIPLY) * prod(joint.values())
    return counts


def _index_sizes(term: str, tensor: Tensor) -> dict[str, int]:
    before, _, after = term.partition("...")
    # Broadcast axes line up from the right.
    broadcast = [f"...{axis}" for axis in reversed(range(len(tensor.shape) - len(before) - len(after)))]
    return dict(zip([*before, *broadcast, *after], tensor.shape, strict=True))


@register_operator(onnx("Det"))
@register_operator(onnx("Inverse"))
def elimination(operator: Operator) -> Counts:
    """Gaussian elimination takes about n^3 / 3 multiplies and adds, and three times that to reach the inverse."""
    steps = input_elements(operator) * operand(operator, 0).shape[-1]
    return (MULTIPLY + ADD) * (steps // 3 if operator.kind == "Det" else steps)


@register_operator(onnx("CDist"), min_inputs=2)
def pairwise_distances(operator: Operator) -> Counts:
    each = (2 * ADD + MULTIPLY) * _inner_length(operator)
    root = Counts(square_roots=int(operator.attributes.get("metric") == "euclidean"))
    return (each + root) * output_elements(operator)
