"""The kernels that TFLite Micro has, and what each needs. Learnt by giving the interpreter one operator at a time."""

from npuperf.graph import DType
from npuperf.runtimes.runtime import Runtime, kernels_of
from npuperf.runtimes.tflite_family import refusal_by_builtin
from npuperf.runtimes.tflite_micro.conditions import (
    ADJACENT_AXES,
    INPUT,
    ONE_ALIGNMENT,
    OUTPUT,
    PLAIN_LSTM,
    WEIGHTS,
    Operand,
    constant,
    fixed_output,
    most_axes,
    scaled_as_output,
    types,
)

_SECOND = Operand("input", 1)
_AXIS, _INDICES, _PADDINGS, _SIZE = (Operand(name, 1) for name in ("axis", "indices", "paddings", "size"))
_BOUNDS = Operand("begin", 1), Operand("end", 2), Operand("strides", 3)
_POOLS = "AVERAGE_POOL_2D MAX_POOL_2D"
_RESIZES = "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"
_LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
_CASTABLE = "float32 int8 int16 int32 uint32 bool"
_QUANTISABLE = """
    float32/int8 float32/int16 int8/int8 int8/uint8 int8/int16 int8/int32 uint8/int8 int16/int8 int16/int16 int16/int32
    int32/int8 int32/int16
"""
_CUSTOM = """
    BasicClassifier CIRCULAR_BUFFER SignalDelay SignalEnergy SignalFftAutoScale SignalFilterBank SignalFilterBankLog
    SignalFilterBankSpectralSubtraction SignalFilterBankSquareRoot SignalFramer SignalIrfft SignalOverlapAdd SignalPCAN
    SignalRfft SignalStacker SignalWindow TFLite_Detection_PostProcess TFLM_DECODE
"""

_TYPES = (
    ("ASSIGN_VARIABLE BROADCAST_TO CALL_ONCE IF READ_VARIABLE RESHAPE SHAPE SQUEEZE VAR_HANDLE WHILE", None),
    (_CUSTOM, None),
    ("CEIL COS EXP FLOOR FLOOR_DIV FLOOR_MOD L2_POOL_2D LOG NEG ROUND SIN SQRT SQUARE", types("float32")),
    ("ADD_N ARG_MAX ARG_MIN BATCH_TO_SPACE_ND CUMSUM DEPTH_TO_SPACE ELU GATHER GATHER_ND", types("float32 int8")),
    ("HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX MIRROR_PAD REDUCE_MAX REDUCE_MIN", types("float32 int8")),
    ("RESIZE_BILINEAR SPACE_TO_BATCH_ND SPACE_TO_DEPTH", types("float32 int8")),
    (f"{_POOLS} ABS EXPAND_DIMS LEAKY_RELU LOGISTIC MEAN RELU RELU6", types("float32 int8 int16")),
    ("RESIZE_NEAREST_NEIGHBOR RSQRT SOFTMAX SUM TANH TRANSPOSE", types("float32 int8 int16")),
    ("ADD DYNAMIC_UPDATE_SLICE MUL PAD PADV2 SPLIT_V SQUARED_DIFFERENCE SUB UNPACK", types("float32 int8 int16 int32")),
    ("GREATER MAXIMUM MINIMUM PACK", types("float32 int8 int16 int32 int64")),
    ("GREATER_EQUAL LESS LESS_EQUAL ZEROS_LIKE", types("float32 int8 int32 int64")),
    ("EQUAL NOT_EQUAL", types("float32 int8 int32 int64 bool")),
    ("SLICE STRIDED_SLICE", types("float32 int8 int16 int32 bool")),
    ("LOGICAL_AND LOGICAL_NOT LOGICAL_OR REDUCE_ALL", types("bool")),
    ("BROADCAST_ARGS", types("int32 int64")),
    ("CAST", types(_CASTABLE)),
    ("CAST", types(_CASTABLE, OUTPUT)),
    ("CONCATENATION", types("float32 int8 int16 int32 int64 bool")),
    ("DEQUANTIZE", types("int8 uint8 int16")),
    ("DIV", types("float32 int8 int32")),
    ("EMBEDDING_LOOKUP", types("float32 int8", Operand("table", 1))),
    ("FILL", types("float32 int8 int32", OUTPUT)),
    ("QUANTIZE", types(_QUANTISABLE, INPUT, OUTPUT)),
    ("REVERSE_V2", types("float32 int8 uint8 int16 int32 int64 bool")),
    ("SELECT_V2", types("float32 int8 int16", OUTPUT)),
    ("SPLIT", types("float32 int8 int16 int32", _SECOND)),
    ("ARG_MAX ARG_MIN", types("int32", OUTPUT)),
)
_LAYERS = (
    ("CONV_2D DEPTHWISE_CONV_2D", types("float32/float32 int8/int8 int8/int4 int16/int8", INPUT, WEIGHTS)),
    ("FULLY_CONNECTED", types("float32/float32 int8/int8 int8/int4 int16/int8", INPUT, WEIGHTS)),
    ("TRANSPOSE_CONV", types("float32/float32 int8/int8 int16/int8", Operand("input", 2), WEIGHTS)),
    ("BATCH_MATMUL", types("float32/float32 int8/int8 int16/int16", INPUT, WEIGHTS)),
    ("PRELU", types("float32/float32 int8/int8 int16/int8", INPUT, WEIGHTS)),
    ("SVDF", types("float32/float32 int8/int8", INPUT, WEIGHTS)),
    (_LSTM, PLAIN_LSTM),
    # With float inputs and int8 weights it does invoke, but reads the weights as floats.
    (_LSTM, types("float32/float32 int8/int8 int16/int8", INPUT, WEIGHTS)),
)
# Every tensor has its size before the first invoke, so what settles a shape must be in the file.
_SETTINGS = (
    ("EXPAND_DIMS", constant(_AXIS)),
    ("SPLIT", constant(Operand("axis", 0))),
    ("SPLIT_V", constant(Operand("axis", 2))),
    ("PAD PADV2", constant(_PADDINGS)),
    *(("STRIDED_SLICE", constant(operand)) for operand in _BOUNDS),
    ("TRANSPOSE", constant(Operand("permutation", 1))),
    ("BROADCAST_TO", constant(Operand("shape", 1))),
    ("FILL", constant(Operand("shape", 0))),
    (_RESIZES, constant(_SIZE)),
    ("ARG_MAX ARG_MIN CUMSUM EXPAND_DIMS MEAN REDUCE_MAX REDUCE_MIN REVERSE_V2 SUM", types("int32", _AXIS)),
    ("GATHER GATHER_ND", types("int32", _INDICES)),
    ("EMBEDDING_LOOKUP", types("int32", Operand("indices", 0))),
    ("PAD PADV2", types("int32", _PADDINGS)),
    ("STRIDED_SLICE", types("int32", _BOUNDS[-1])),
    ("BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND", types("int32", Operand("block", 1))),
    (_RESIZES, types("int32", _SIZE)),
    ("L2_NORMALIZATION PRELU STRIDED_SLICE", most_axes(4)),
    ("BATCH_MATMUL PAD PADV2 SLICE TRANSPOSE", most_axes(5)),
    ("BROADCAST_TO", most_axes(5, OUTPUT)),
    ("CONCATENATION DYNAMIC_UPDATE_SLICE REVERSE_V2", most_axes(6)),
    ("RESIZE_BILINEAR", ONE_ALIGNMENT),
    ("REVERSE_V2", ADJACENT_AXES),
)
_SCALES = (
    ("SOFTMAX", fixed_output(DType.INT8, steps=256, zero_point=-128)),
    ("LOGISTIC", fixed_output(DType.INT8, zero_point=-128)),
    ("LOG_SOFTMAX", fixed_output(DType.INT8, steps=16, zero_point=127)),
    ("LOGISTIC SOFTMAX TANH", fixed_output(DType.INT16, steps=32768, zero_point=0)),
    ("ABS BATCH_MATMUL CONCATENATION MUL RELU RSQRT SQUARED_DIFFERENCE", fixed_output(DType.INT16, zero_point=0)),
    (_POOLS, scaled_as_output("input", slice(1), DType.INT8, DType.INT16)),
    ("REDUCE_MAX REDUCE_MIN", scaled_as_output("input", slice(1), DType.INT8)),
    ("CONCATENATION", scaled_as_output("inputs", slice(None), DType.INT8)),
    ("PADV2", scaled_as_output("value", slice(2, 3), DType.INT8)),
)

TFLITE_MICRO = Runtime(
    "TFLite Micro",
    "The runtime of the Cortex-M hosts. `tox -e vela` holds this table to whether the `tflite-micro` package of "
    "October 2026 loads and invokes each operator. That package has the reference kernels. An older copy in a vendor's "
    "SDK may have fewer.",
    kernels_of((*_TYPES, *_LAYERS, *_SETTINGS, *_SCALES)),
    refusal_by_builtin,
)
