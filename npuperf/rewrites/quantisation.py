"""Settles which operators run in integers, and gives their tensors the types that TFLite's kernels take."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from npuperf.graph import DType, Graph, Operator, Tensor
from npuperf.ops import count_macs, lstm
from npuperf.ops.counting import blaming
from npuperf.ops.roles import roles_of
from npuperf.rewrites.constants import computed
from npuperf.rewrites.editing import is_real, pruned
from npuperf.rewrites.fusion import LAYERS
from npuperf.rewrites.integers import NOMINAL, as_integers

_RECURRENT = ("UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF")
# Constants beside these operators' feature maps must have the same scale.
_ONE_SCALE = ("MAXIMUM", "MINIMUM", "CONCATENATION", "PACK", "PADV2", "SELECT", "SELECT_V2", "GATHER")
_OTHER_KERNELS = """
    ABS ADD ARG_MAX ARG_MIN ASSIGN_VARIABLE AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND BROADCAST_TO DEPTH_TO_SPACE
    DEQUANTIZE DIV ELU EMBEDDING_LOOKUP EQUAL EXP EXPAND_DIMS FILL GATHER_ND GELU GREATER GREATER_EQUAL HARD_SWISH
    L2_NORMALIZATION LEAKY_RELU LESS LESS_EQUAL LOG LOG_SOFTMAX LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD MUL NEG NOT_EQUAL
    PAD PRELU QUANTIZE READ_VARIABLE REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RESHAPE
    RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 RSQRT SCATTER_ND SHAPE SLICE SOFTMAX SPACE_TO_BATCH_ND
    SPACE_TO_DEPTH SPLIT SPLIT_V SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM TANH TILE TOPK_V2 TRANSPOSE
    UNPACK
"""
_INTEGER_KERNELS = frozenset(_OTHER_KERNELS.split()).union(LAYERS, _RECURRENT, _ONE_SCALE)
# An attribute: a quantised file left this operator's constants in floats. A converter quantises them, as is done here;
# a compiler that reads the file itself runs the operator in floats.
HAD_FLOAT_CONSTANTS = "had_float_constants"


def is_quantised(graph: Graph) -> bool:
    """Whether any layer takes integer feature maps. With no layers, whether any operator does."""
    if _has_floats(graph) and not _has_integers(_maps_of(graph.operators)):
        return False
    layers = []
    for operator in graph.operators:
        if not operator.bodies and count_macs(operator):
            if _has_integers(_maps_of([operator])):
                return True
            layers.append(operator)
    maps = _maps_of(layers or graph.operators)
    return _has_integers(maps) or not (maps or _has_floats(graph))


def _maps_of(operators: Sequence[Operator]) -> list[Tensor]:
    return [tensor for operator in operators for tensor in operator.inputs if tensor and _is_map(tensor)]


def _has_integers(maps: Sequence[Tensor]) -> bool:
    return any(not tensor.dtype.is_float for tensor in maps)


def _has_floats(graph: Graph) -> bool:
    return any(tensor.dtype.is_float for operator in graph.operators for tensor in operator.outputs)


def _is_map(tensor: Tensor | None) -> bool:
    return tensor is not None and not tensor.is_constant and is_real(tensor)


def _has_float_constants(operator: Operator) -> bool:
    """Not for arithmetic that stands for another operator, as for a normalisation: those constants are made here."""
    is_own = operator.builtin in ("ADD", "SUB", "MUL", "DIV", "PRELU") and operator.type_name.upper() == operator.kind
    return is_own and any(tensor and tensor.is_constant and tensor.dtype.is_float for tensor in operator.inputs)


def quantised(graph: Graph, dtype: DType | None) -> Graph:
    """With a `dtype`, every operator that has an integer kernel uses it. With none, only those with scales do."""
    quantiser = _Quantiser(dtype)
    inputs = tuple(quantiser.written(tensor, bool(dtype or tensor.quantisation)) for tensor in graph.inputs)
    for operator in graph.operators:
        with blaming(operator):
            quantiser.add(operator)
    outputs = tuple(quantiser.first_form.get(tensor, tensor) for tensor in graph.outputs)
    return pruned(replace(graph, inputs=inputs, outputs=outputs, operators=tuple(quantiser.operators)))


class _Quantiser:
    def __init__(self, dtype: DType | None) -> None:
        self.dtype = dtype
        self.operators: list[Operator] = []
        # Each tensor as it is written, and in the other of integers and floats if something reads it so.
        self.first_form: dict[Tensor, Tensor] = {}
        self._other_form: dict[Tensor, Tensor] = {}
        self._constants: dict[tuple[object, ...], Tensor] = {}

    def add(self, operator: Operator) -> None:
        maps = [tensor for tensor in (*operator.inputs, *operator.outputs) if tensor and _is_map(tensor)]
        has_scales = all(tensor.quantisation or tensor.is_variable for tensor in maps)
        is_integer = operator.builtin in _INTEGER_KERNELS and bool(maps) and bool(self.dtype or has_scales)
        outputs = tuple(self.written(tensor, is_integer) for tensor in operator.outputs)
        # Constants are quantised like the result, or like the first input where the result is flags or indices.
        has_real_result = _is_map(next(iter(outputs), None))
        like = self._typed(maps[-1 if has_real_result else 0], is_integer=True) if is_integer else None
        inputs = tuple(tensor and self._read(operator, at, tensor, like) for at, tensor in enumerate(operator.inputs))
        kind = "QUANTIZE" if operator.kind == "DEQUANTIZE" and is_integer else operator.kind
        if is_integer and not self.dtype and _has_float_constants(operator):
            operator = replace(operator, attributes={**operator.attributes, HAD_FLOAT_CONSTANTS: True})
        self.operators.append(replace(operator, kind=kind, inputs=inputs, outputs=outputs))

    def written(self, tensor: Tensor, is_integer: bool) -> Tensor:
        self.first_form[tensor] = self._typed(tensor, is_integer)
        return self.first_form[tensor]

    def _typed(self, tensor: Tensor, is_integer: bool) -> Tensor:
        if not is_real(tensor) or tensor.dtype.is_float != is_integer:
            return replace(tensor, dynamic_axes=()) if tensor.dynamic_axes else tensor
        dtype, quantisation = (self.dtype or DType.INT8, NOMINAL) if is_integer else (DType.FLOAT32, None)
        return replace(tensor, dtype=dtype, quantisation=quantisation, dynamic_axes=())

    def _read(self, operator: Operator, at: int, tensor: Tensor, like: Tensor | None) -> Tensor:
        """`like` is one of the operator's integer feature maps, or None if it runs in floats."""
        if tensor.is_constant:
            return self._constant(operator, at, tensor, like) if is_real(tensor) else tensor
        if tensor not in self.first_form:
            state = self.written(tensor, like is not None)
            if like and operator.kind in _RECURRENT and at == lstm.CELL_STATE:
                self.first_form[tensor] = replace(state, dtype=DType.INT16)
        first = self.first_form[tensor]
        if not is_real(tensor) or first.dtype.is_float == (like is None):
            return first
        if tensor not in self._other_form:
            other = self._other_form[tensor] = replace(self._typed(tensor, like is not None), is_variable=False)
            self.operators.append(Operator("QUANTIZE" if like else "DEQUANTIZE", (first,), (other,), name=tensor.name))
        return self._other_form[tensor]

    def _constant(self, operator: Operator, at: int, tensor: Tensor, like: Tensor | None) -> Tensor:
        if like is None:
            is_hybrid = operator.builtin in (*LAYERS, *_RECURRENT) and len(tensor.shape) > 1
            return tensor if tensor.dtype.is_float or is_hybrid else computed(np.asarray, [tensor], tensor.shape)
        axis, roles = LAYERS.get(operator.kind), roles_of(operator)
        dtype, quantisation = like.dtype, like.quantisation if operator.kind in _ONE_SCALE else None
        if at == roles.bias or (operator.kind in _RECURRENT and len(tensor.shape) == 1):
            dtype, axis = DType.INT64 if like.dtype is DType.INT16 else DType.INT32, None
        elif operator.kind in _RECURRENT or at == roles.kernel:
            dtype = DType.INT8
        else:
            axis = None
        key = tensor.constant, tensor.shape, dtype, axis, quantisation
        if key not in self._constants:
            self._constants[key] = as_integers(tensor, dtype, axis, quantisation)
        return self._constants[key]
