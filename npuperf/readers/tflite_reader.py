"""A .tflite flatbuffer to a Graph."""

from functools import partial
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from npuperf.graph import Constant, DType, Graph, Operator, Quantisation, Shape, Tensor
from npuperf.readers.tflite_options import names_of, read_options

_BODIES = {
    "CALL_ONCE": ("init_subgraph_index",),
    "IF": ("then_subgraph_index", "else_subgraph_index"),
    "WHILE": ("cond_subgraph_index", "body_subgraph_index"),
}


def read_tflite(data: bytes, name: str) -> Graph:
    return _Reader(tflite.Model.GetRootAs(data)).graph(0, name)


def _numbers(vector: Any) -> tuple[Any, ...]:
    """The generated accessors give 0 for a vector that is left out."""
    return () if isinstance(vector, int) else tuple(vector.tolist())


def _builtin_code(code: tflite.OperatorCode) -> int:
    """The larger of the two fields, as in TFLite: a file may fill either, and BuiltinCode() reads only the old one."""
    offset = code._tab.Offset(10)
    start = code._tab.Pos + offset
    new = int.from_bytes(code._tab.Bytes[start : start + 4], "little", signed=True) if offset else 0
    return max(new, int(code.DeprecatedBuiltinCode()))


def _values(raw: NDArray[np.uint8], dtype: DType, shape: Shape) -> NDArray[Any]:
    return raw.view(dtype.value).reshape(shape)


class _Reader:
    def __init__(self, model: tflite.Model) -> None:
        self.model = model
        codes = map(model.OperatorCodes, range(model.OperatorCodesLength()))
        self.kinds = [
            (code.CustomCode() or b"").decode(errors="replace") or names_of(tflite.BuiltinOperator)[_builtin_code(code)]
            for code in codes
        ]
        self.constants: dict[tuple[int, DType, Shape], Constant] = {}

    def graph(self, index: int, name: str) -> Graph:
        subgraph = self.model.Subgraphs(index)
        tensors = [self.tensor(subgraph.Tensors(at)) for at in range(subgraph.TensorsLength())]
        operators = tuple(self.operator(subgraph.Operators(at), tensors) for at in range(subgraph.OperatorsLength()))
        inputs, outputs = (
            tuple(tensors[at] for at in _numbers(indices))
            for indices in (subgraph.InputsAsNumpy(), subgraph.OutputsAsNumpy())
        )
        return Graph(name, inputs, outputs, operators)

    def operator(self, operator: tflite.Operator, tensors: list[Tensor]) -> Operator:
        kind, attributes = self.kinds[operator.OpcodeIndex()], read_options(operator)
        inputs = tuple(tensors[at] if at >= 0 else None for at in _numbers(operator.InputsAsNumpy()))
        outputs = tuple(tensors[at] for at in _numbers(operator.OutputsAsNumpy()))
        name = outputs[0].name if outputs else kind
        bodies = tuple(self.graph(attributes[field], name) for field in _BODIES.get(kind, ()))
        return Operator(kind, inputs, outputs, attributes, name, bodies=bodies)

    def tensor(self, tensor: tflite.Tensor) -> Tensor:
        type_name = names_of(tflite.TensorType)[tensor.Type()]
        dtype = DType[type_name] if type_name in DType.__members__ else DType.OPAQUE
        shape = _numbers(tensor.ShapeAsNumpy())
        quantisation = None
        if (parameters := tensor.Quantization()) and (scales := _numbers(parameters.ScaleAsNumpy())):
            zero_points = _numbers(parameters.ZeroPointAsNumpy()) or (0,) * len(scales)
            quantisation = Quantisation(scales, zero_points, parameters.QuantizedDimension())
        constant = None
        raw = self.model.Buffers(tensor.Buffer()).DataAsNumpy()
        if not isinstance(raw, int) and raw.size and not tensor.IsVariable():
            load = None if dtype is DType.OPAQUE else partial(_values, raw, dtype, shape)
            constant = self.constants.setdefault((tensor.Buffer(), dtype, shape), Constant(load))
        name = (tensor.Name() or b"").decode(errors="replace")
        dynamic_axes = tuple(axis for axis, size in enumerate(_numbers(tensor.ShapeSignatureAsNumpy())) if size < 0)
        return Tensor(name, shape, dtype, quantisation, constant, tensor.IsVariable(), dynamic_axes)
