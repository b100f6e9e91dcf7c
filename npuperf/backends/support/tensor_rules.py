"""Rules on operands, element types and quantisation. They are checked first: later rules rely on them."""

import numpy as np

from npuperf.backends.support import kinds
from npuperf.backends.support.kinds import LSTM, NPU_KINDS, WEIGHTED, named
from npuperf.backends.support.operands import Operands, dimensions
from npuperf.backends.support.rule import ETHOS, EVERY, U55, U85, Rule, rule, rules_in
from npuperf.graph import Dialect, DType, Kind, Tensor
from npuperf.ops.registry import RULES as DEFINITIONS

_BYTES = (DType.INT8, DType.UINT8)
_NARROW = (*_BYTES, DType.INT16)
_MAP_TYPES = frozenset((*_NARROW, DType.INT32, DType.INT64, DType.BOOL))
# A handle names a variable and holds no data.
_WITH_DATA = NPU_KINDS - {"VAR_HANDLE"}
_SCALE_FREE = (
    kinds.PADS
    | kinds.BOOLEAN_REDUCTIONS
    | kinds.VARIABLES
    | named("ARG_MAX EXPAND_DIMS GATHER QUANTIZE SCATTER_ND SELECT SELECT_V2 TRANSPOSE")
)
_U55_INT32 = kinds.RESHAPES | named("ADD ARG_MAX BATCH_MATMUL FULLY_CONNECTED MIRROR_PAD MUL NEG SUB SUM TRANSPOSE")
_ANY_ZERO_POINT = kinds.RESIZES | {"AVERAGE_POOL_2D", "DIV", LSTM}
_FUSES_ACTIVATION = WEIGHTED | kinds.POOLS | named("ADD CONCATENATION DIV MUL SUB")
_QUANTISE = "Quantise the whole network to int8, inputs and outputs included."
_EXPORT_AGAIN = "Export the model again."


def _described(tensor: Tensor) -> str:
    return f"{tensor.dtype} tensor '{tensor.name}'"


def _zero_points(tensor: Tensor) -> tuple[int, ...]:
    return tensor.quantisation.zero_points if tensor.quantisation else ()


def _scales(tensor: Tensor) -> tuple[float, ...]:
    return tensor.quantisation.scales if tensor.quantisation else ()


@rule(EVERY, NPU_KINDS, "The operator must have every operand that its kind needs.", _EXPORT_AGAIN)
def complete(op: Operands) -> str | None:
    return f"no {op.missing[0]}" if op.missing else None


@rule(EVERY, _WITH_DATA, "Feature maps must be int8, uint8, int16, int32, int64 or bool.", _QUANTISE)
def integer_maps(op: Operands) -> str | None:
    return next((_described(tensor) for tensor in op.maps if tensor.dtype not in _MAP_TYPES), None)


@rule(U55, NPU_KINDS, "No feature map may be bool.", "Use int8 for masks.")
def no_booleans(op: Operands) -> str | None:
    return next((_described(tensor) for tensor in op.maps if tensor.dtype is DType.BOOL), None)


@rule(U55, NPU_KINDS - _U55_INT32, "No feature map may be int32.", "Use int8 or int16 here.")
def no_int32(op: Operands) -> str | None:
    return next((_described(tensor) for tensor in op.maps if tensor.dtype is DType.INT32), None)


@rule(U55, NPU_KINDS - {"ARG_MAX"}, "No feature map may be int64.", "Use a narrower type here.")
def no_int64(op: Operands) -> str | None:
    return next((_described(tensor) for tensor in op.maps if tensor.dtype is DType.INT64), None)


@rule(
    EVERY,
    WEIGHTED | kinds.POOLS | kinds.RESIZES | kinds.ACTIVATIONS | {"BATCH_MATMUL", "SQUARED_DIFFERENCE", LSTM},
    "Inputs must be 8-bit or 16-bit.",
    "Narrow the input first.",
)
def narrow_inputs(op: Operands) -> str | None:
    return next((_described(tensor) for tensor in op.ifms if tensor.dtype not in _NARROW), None)


@rule(EVERY, _WITH_DATA, "No feature map may be empty.", "Remove the operator.")
def not_empty(op: Operands) -> str | None:
    return next((f"shape {dimensions(tensor.shape)}" for tensor in op.maps if min(tensor.shape, default=1) < 1), None)


@rule(ETHOS, NPU_KINDS, "Only the first axis may be dynamic.", "Export with fixed shapes, the batch included.")
def fixed_shapes(op: Operands) -> str | None:
    tensors = (*op.operator.inputs, *op.operator.outputs)
    return next((f"axis {max(t.dynamic_axes)} of '{t.name}'" for t in tensors if t and any(t.dynamic_axes)), None)


@rule(ETHOS, NPU_KINDS - kinds.VARIABLES, "Only constants may be scalars.", "Keep an axis of length 1 (keepdims).")
def no_scalars(op: Operands) -> str | None:
    tensors = (*op.operator.inputs, *op.operator.outputs)
    return next((f"scalar '{t.name}'" for t in tensors if t and not t.shape and not t.is_constant), None)


@rule(ETHOS, NPU_KINDS - _SCALE_FREE, "8-bit and 16-bit feature maps and weights must be quantised.", _QUANTISE)
def quantised(op: Operands) -> str | None:
    tensors = [*op.maps, op.weights] if op.kind in WEIGHTED else op.maps
    return next((f"no scale on {_described(t)}" for t in tensors if t.dtype in _NARROW and not _scales(t)), None)


@rule(ETHOS, NPU_KINDS - _SCALE_FREE, "Feature maps must have scales below 2^31.", "Calibrate the quantisation again.")
def scale_fits(op: Operands) -> str | None:
    return next((f"scale {scale:g}" for tensor in op.maps for scale in _scales(tensor) if scale >= 2**31), None)


@rule(
    ETHOS,
    NPU_KINDS - WEIGHTED,
    "Each tensor must have one scale, not one a channel.",
    "Quantise this tensor as a whole.",
)
def per_tensor(op: Operands) -> str | None:
    tensors = (*op.operator.inputs, *op.operator.outputs)
    return next((f"{len(_scales(t))} scales on '{t.name}'" for t in tensors if t and len(_scales(t)) > 1), None)


@rule(
    U55,
    NPU_KINDS - _ANY_ZERO_POINT,
    "Zero points must be 0 on int32 feature maps, and not negative on uint8 ones.",
    "Quantise this tensor symmetrically.",
)
def u55_zero_points(op: Operands) -> str | None:
    for tensor in op.maps:
        for zero in _zero_points(tensor):
            if (tensor.dtype is DType.INT32 and zero) or (tensor.dtype is DType.UINT8 and zero < 0):
                return f"zero point {zero} on {_described(tensor)}"
    return None


@rule(
    U85,
    NPU_KINDS - _ANY_ZERO_POINT,
    "Zero points must fit in 8 bits, and be 0 on inputs wider than that.",
    "Quantise this tensor symmetrically.",
)
def u85_zero_points(op: Operands) -> str | None:
    for index, tensor in enumerate(op.maps):
        allowed = range(256) if tensor.dtype is DType.UINT8 else range(-128, 128)
        if index < len(op.ifms) and tensor.dtype not in _BYTES:
            allowed = range(1)
        for zero in _zero_points(tensor):
            if zero not in allowed:
                return f"zero point {zero} on {_described(tensor)}"
    return None


@rule(
    EVERY,
    [kind for kind in NPU_KINDS if DEFINITIONS[Kind(Dialect.TFLITE, kind)].roles.needed_settings],
    "Axes, sizes, paddings and other parameters must be constants with known values.",
    "Export with fixed shapes, so that they fold to constants.",
)
def constant_parameters(op: Operands) -> str | None:
    for tensor in op.parameters:
        if tensor.constant is None:
            return f"'{tensor.name}' is computed at run time"
        if tensor.constant.load is None:
            return f"'{tensor.name}' has no values"
        if tensor.dtype.is_float or tensor.dtype is DType.OPAQUE:
            return _described(tensor)
    return None


@rule(EVERY, _FUSES_ACTIVATION, "The fused activation must be a ReLU or TANH.", "Make it an operator of its own.")
def known_activation(op: Operands) -> str | None:
    return None if op.activation in ("NONE", "RELU", "RELU6", "RELU_N1_TO_1", "TANH") else op.activation


@rule(U55, _FUSES_ACTIVATION & _U55_INT32, "An int32 output must have no fused activation.", "Narrow the output first.")
def no_int32_activation(op: Operands) -> str | None:
    return op.activation if op.ofm.dtype is DType.INT32 and op.activation != "NONE" else None


def _input_types(kind: str, *allowed: DType, kept: bool) -> Rule:
    names = " or ".join(allowed)

    @rule(
        ETHOS, [kind], f"The input must be {names}" + (", and the output the same." if kept else "."), "Use int8 here."
    )
    def input_type(op: Operands) -> str | None:
        fits = op.ifm.dtype in allowed and (not kept or op.ofm.dtype is op.ifm.dtype)
        return None if fits else f"{op.ifm.dtype} to {op.ofm.dtype}"

    return input_type


arg_max_types = _input_types("ARG_MAX", *_BYTES, kept=False)
hard_swish_types = _input_types("HARD_SWISH", *_BYTES, kept=True)
elu_types = _input_types("ELU", DType.INT8, kept=True)
gelu_types = _input_types("GELU", *_BYTES, kept=True)
log_types = _input_types("LOG", DType.INT8, DType.INT16, kept=True)
rsqrt_types = _input_types("RSQRT", DType.INT8, DType.INT16, kept=False)
mean_types = _input_types("MEAN", *_NARROW, kept=False)


@rule(ETHOS, named("ELU GELU LOG"), "The output must have the input's shape.", _EXPORT_AGAIN)
def shape_kept(op: Operands) -> str | None:
    return None if op.ifm.shape == op.ofm.shape else f"{dimensions(op.ifm.shape)} to {dimensions(op.ofm.shape)}"


@rule(
    ETHOS,
    named("MAXIMUM MINIMUM"),
    "Both inputs must have the output's scale and zero point.",
    "Requantise the inputs to the output's range first.",
)
def one_quantisation(op: Operands) -> str | None:
    ranges = [(_scales(tensor), _zero_points(tensor)) for tensor in op.maps]
    if len(set(ranges)) == 1:
        return None
    return ", ".join(f"{scales[0]:g} and {zeros[0]}" if scales and zeros else "none" for scales, zeros in ranges)


@rule(ETHOS, WEIGHTED, "Weights must be 8-bit.", "Quantise the weights to int8.")
def byte_weights(op: Operands) -> str | None:
    return None if op.weights.dtype in _BYTES else f"{op.weights.dtype} weights"


@rule(("generic",), WEIGHTED, "Weights must be integers.", "Quantise the weights.")
def integer_weights(op: Operands) -> str | None:
    return None if "int" in op.weights.dtype else f"{op.weights.dtype} weights"


@rule(ETHOS, WEIGHTED, "The bias must be a constant int32 or int64 vector.", "Add it with an ADD of its own.")
def bias_vector(op: Operands) -> str | None:
    bias = op.bias
    if bias is None:
        return None
    if not bias.is_constant:
        return "a bias computed at run time"
    is_vector = bias.elements == (bias.shape or (1,))[-1]
    fits = is_vector and bias.dtype in (DType.INT32, DType.INT64)
    return None if fits else f"{bias.dtype} bias of shape {dimensions(bias.shape)}"


def _bias_beyond(op: Operands, bits: int) -> str | None:
    values = op.bias.values() if op.bias and op.bias.dtype is DType.INT64 else None
    largest = 0 if values is None else int(np.max(values, initial=0))
    return f"bias {largest}" if largest >= 2**bits else None


@rule(U55, WEIGHTED, "Bias values must be below 2^40.", "Use a coarser weight scale.")
def u55_bias_fits(op: Operands) -> str | None:
    return _bias_beyond(op, 40)


@rule(U85, WEIGHTED, "Bias values must be below 2^48.", "Use a coarser weight scale.")
def u85_bias_fits(op: Operands) -> str | None:
    return _bias_beyond(op, 48)


RULES = rules_in(globals())
