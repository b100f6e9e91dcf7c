"""The numbers and fields of TOSA 1.0's flatbuffer schema."""

from typing import Any

from npuperf.graph import DType
from npuperf.readers.flatbuffer import Table

# A minor version only adds operators and types, and Vela takes any.
MAJOR_VERSION = 1
_OPERATORS = """
    ARGMAX AVG_POOL2D CONV2D CONV3D DEPTHWISE_CONV2D FFT2D MATMUL MAX_POOL2D RFFT2D TRANSPOSE_CONV2D CLAMP ERF SIGMOID
    TANH ADD ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_OR BITWISE_XOR INTDIV LOGICAL_AND LOGICAL_LEFT_SHIFT
    LOGICAL_RIGHT_SHIFT LOGICAL_OR LOGICAL_XOR MAXIMUM MINIMUM MUL POW SUB TABLE ABS BITWISE_NOT CEIL CLZ COS EXP FLOOR
    LOG LOGICAL_NOT NEGATE RECIPROCAL RSQRT SIN SELECT EQUAL GREATER GREATER_EQUAL REDUCE_ALL REDUCE_ANY REDUCE_MAX
    REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM CONCAT PAD RESHAPE REVERSE SLICE TILE TRANSPOSE GATHER SCATTER RESIZE CAST
    RESCALE CONST IDENTITY CUSTOM COND_IF WHILE_LOOP VARIABLE VARIABLE_WRITE VARIABLE_READ CONST_SHAPE
"""
OPERATORS = dict(enumerate(_OPERATORS.split(), 1))
INT48 = 6
TYPES = {
    1: DType.BOOL,
    2: DType.INT4,
    3: DType.INT8,
    4: DType.INT16,
    5: DType.INT32,
    INT48: DType.INT64,
    7: DType.FLOAT32,
    8: DType.FLOAT16,
    9: DType.BFLOAT16,
    11: DType.FLOAT8,
    12: DType.FLOAT8,
}
# The attributes that bear on work or shapes, by their fields' numbers.
_VECTORS = {
    **dict.fromkeys(("AVG_POOL2D", "MAX_POOL2D"), ("kernel", "stride", "pad")),
    **dict.fromkeys(("CONV2D", "CONV3D", "DEPTHWISE_CONV2D"), ("pad", "stride", "dilation")),
    "TRANSPOSE_CONV2D": ("out_pad", "stride"),
    "TRANSPOSE": ("perms",),
}
_TEXTS = {
    "CUSTOM": ("operator_name", "domain_name"),
    "COND_IF": ("then_graph", "else_graph"),
    "WHILE_LOOP": ("cond_graph", "body_graph"),
}


def attributes_of(kind: str, table: Table | None) -> dict[str, Any]:
    if table is None:
        return {}
    if kind in ("ARGMAX", "CONCAT", "REVERSE") or kind.startswith("REDUCE_"):
        return {"axis": table.number(0)}
    if kind == "RESIZE":
        return {"mode": {1: "NEAREST", 2: "BILINEAR"}[table.number(0)]}
    if kind == "RESCALE":
        return {"per_channel": table.number(2, "?")}
    if kind in _TEXTS:
        return {name: table.text(field) for field, name in enumerate(_TEXTS[kind])}
    return {name: table.numbers(field) for field, name in enumerate(_VECTORS.get(kind, ()))}
