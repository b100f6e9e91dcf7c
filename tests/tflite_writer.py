"""Writes a graph in the scheduler's vocabulary as a .tflite file."""

import flatbuffers
import numpy as np
import tflite

_OPTIONS = {
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "MAXIMUM": "MaximumMinimumOptions",
    "MINIMUM": "MaximumMinimumOptions",
    "BATCH_MATMUL": "BatchMatMulOptions",
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL"), "ReducerOptions"),
}
_BY_SQUASHED_NAME = {name.removesuffix("Options").upper(): name for name in vars(tflite.BuiltinOptions)}
_ENUMERATIONS = (tflite.ActivationFunctionType, tflite.Padding, tflite.MirrorPadMode, tflite.TensorType)


def _table(builder, name, **fields):
    getattr(tflite, f"{name}Start")(builder)
    for field, value in fields.items():
        if value is not None:
            getattr(tflite, f"{name}Add{field}")(builder, value)
    return getattr(tflite, f"{name}End")(builder)


def _vector(builder, values, dtype=np.int32):
    return builder.CreateNumpyVector(np.asarray(values, dtype).ravel())


def _tables(builder, offsets):
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def _option_value(builder, value):
    if isinstance(value, str):
        known = [getattr(kind, value) for kind in _ENUMERATIONS if hasattr(kind, value)]
        return known[0] if known else builder.CreateString(value)
    return _vector(builder, value) if isinstance(value, tuple | list) else value


def _tensor(builder, tensor, buffer):
    quantisation = tensor.quantisation and _table(
        builder,
        "QuantizationParameters",
        Scale=_vector(builder, tensor.quantisation.scales, np.float32),
        ZeroPoint=_vector(builder, tensor.quantisation.zero_points, np.int64),
        QuantizedDimension=tensor.quantisation.axis,
    )
    return _table(
        builder,
        "Tensor",
        Name=builder.CreateString(tensor.name),
        Shape=_vector(builder, tensor.shape),
        Type=getattr(tflite.TensorType, tensor.dtype.name, tflite.TensorType.RESOURCE),
        Buffer=buffer,
        Quantization=quantisation,
        IsVariable=tensor.is_variable,
    )


def _operator(builder, operator, index_of, kinds):
    name = _OPTIONS.get(operator.kind) or _BY_SQUASHED_NAME.get(operator.kind.replace("_", ""))
    fields = {key.title().replace("_", ""): _option_value(builder, value) for key, value in operator.attributes.items()}
    return _table(
        builder,
        "Operator",
        OpcodeIndex=kinds.index(operator.kind),
        Inputs=_vector(builder, [index_of.get(tensor, -1) for tensor in operator.inputs]),
        Outputs=_vector(builder, [index_of[tensor] for tensor in operator.outputs]),
        BuiltinOptionsType=name and getattr(tflite.BuiltinOptions, name),
        BuiltinOptions=name and _table(builder, name, **fields),
    )


def _code(builder, kind):
    code = getattr(tflite.BuiltinOperator, kind, tflite.BuiltinOperator.CUSTOM)
    custom = builder.CreateString(kind) if code == tflite.BuiltinOperator.CUSTOM else None
    return _table(builder, "OperatorCode", DeprecatedBuiltinCode=min(code, 127), BuiltinCode=code, CustomCode=custom)


def tflite_bytes(graph):
    builder = flatbuffers.Builder()
    used = [*graph.inputs, *(tensor for op in graph.operators for tensor in op.inputs + op.outputs if tensor)]
    index_of = {tensor: index for index, tensor in enumerate(dict.fromkeys([*used, *graph.outputs]))}
    buffers, tensors = [_table(builder, "Buffer")], []
    for tensor in index_of:
        values = tensor.values()
        if values is not None:
            buffers.append(_table(builder, "Buffer", Data=builder.CreateByteVector(values.tobytes())))
        tensors.append(_tensor(builder, tensor, 0 if values is None else len(buffers) - 1))
    kinds = list(dict.fromkeys(operator.kind for operator in graph.operators))
    subgraph = _table(
        builder,
        "SubGraph",
        Tensors=_tables(builder, tensors),
        Operators=_tables(builder, [_operator(builder, operator, index_of, kinds) for operator in graph.operators]),
        Inputs=_vector(builder, [index_of[tensor] for tensor in graph.inputs]),
        Outputs=_vector(builder, [index_of[tensor] for tensor in graph.outputs]),
    )
    model = _table(
        builder,
        "Model",
        Version=3,
        OperatorCodes=_tables(builder, [_code(builder, kind) for kind in kinds]),
        Subgraphs=_tables(builder, [subgraph]),
        Buffers=_tables(builder, buffers),
    )
    builder.Finish(model, b"TFL3")
    return bytes(builder.Output())


def write_tflite(graph, path):
    path.write_bytes(tflite_bytes(graph))
    return path
