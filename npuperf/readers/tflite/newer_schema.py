"""The parts of TFLite's schema that are newer than the `tflite` package."""

from typing import Any

import numpy as np
import tflite

from npuperf.graph import DType
from npuperf.readers.tflite.options import names_of, numbers

BUILTINS = {209: "STABLEHLO_CASE"} | names_of(tflite.BuiltinOperator)
TYPE_NAMES = {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"} | names_of(tflite.TensorType)
# Kinds of quantisation details whose scales are tensors of their own, with one for each block of weights.
BLOCKWISE_DETAILS = (2, 3)
_FIRST_FIELD = 4


def dtype_of(type_name: str) -> DType:
    return DType.__members__.get(type_name.partition("_")[0], DType.OPAQUE)


def case_options(operator: tflite.Operator) -> dict[str, Any]:
    table = operator.BuiltinOptions2()
    offset = table.Offset(_FIRST_FIELD) if table else 0
    branches = np.frombuffer(table.Bytes, "<i4", table.VectorLen(offset), table.Vector(offset)) if offset else 0
    return {"branch_subgraph_indices": numbers(branches)}
