"""Writes a graph in the scheduler's vocabulary as a .tflite file."""

import flatbuffers
import numpy as np
import tflite

_OPTIONS = {
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "L2_POOL_2D": "Pool2DOptions",
    "MAXIMUM": "MaximumMinimumOptions",
    "MINIMUM": "MaximumMinimumOptions",
    "STABLEHLO_COMPOSITE": "StableHLOCompositeOptions",
    "BATCH_MATMUL": "BatchMatMulOptions",
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL"), "ReducerOptions"),
}
_UNIONS = {name: suffix for suffix in ("2", "") for name in vars(getattr(tflite, f"BuiltinOptions{suffix}"))}
_BY_SQUASHED_NAME = {name.removesuffix("Options").upper(): name for name in _UNIONS}
# With what the schema has gained since the tflite package was made.
_BUILTINS = {**vars(tflite.BuiltinOperator), "STABLEHLO_CASE": 209, "UNHEARD_OF": 400}
_TYPES = {**vars(tflite.TensorType), "INT2": 19, "UINT4": 20, "FLOAT8": 21}
_CASE_OPTIONS = 23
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
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, str):
        known = [getattr(kind, value) for kind in _ENUMERATIONS if hasattr(kind, value)]
        return known[0] if known else builder.CreateString(value)
    return _vector(builder, value) if isinstance(value, tuple | list) else value


def _sparsity(builder, layout):
    """A level is a dense size, or the segments and indices of compressed rows."""
    order, blocked_axes, levels = layout

    def level(content):
        if isinstance(content, int):
            return _table(builder, "DimensionMetadata", DenseSize=content)
        segments, indices = (_table(builder, "Int32Vector", Values=_vector(builder, part)) for part in content)
        vectors = {"ArraySegmentsType": 1, "ArraySegments": segments, "ArrayIndicesType": 1, "ArrayIndices": indices}
        return _table(builder, "DimensionMetadata", Format=tflite.DimensionType.SPARSE_CSR, **vectors)

    return _table(
        builder,
        "SparsityParameters",
        TraversalOrder=_vector(builder, order),
        BlockMap=_vector(builder, blocked_axes),
        DimMetadata=_tables(builder, [level(content) for content in levels]),
    )


def _tensor(builder, tensor, buffer, sparse_layout):
    declared = tensor.rival_shape or tensor.shape
    signature = [-1 if axis in tensor.dynamic_axes else size for axis, size in enumerate(declared)]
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
        Type=_TYPES.get(tensor.dtype.name, tflite.TensorType.RESOURCE),
        ShapeSignature=_vector(builder, signature) if tensor.dynamic_axes else None,
        Sparsity=sparse_layout and _sparsity(builder, sparse_layout),
        Buffer=buffer,
        Quantization=quantisation,
        IsVariable=tensor.is_variable,
    )


def _operator(builder, operator, index_of, kinds):
    name = _OPTIONS.get(operator.kind) or _BY_SQUASHED_NAME.get(operator.kind.replace("_", ""))
    attributes = dict(operator.attributes)
    if intermediates := [index_of[tensor] for tensor in attributes.pop("intermediates", ())]:
        intermediates = _vector(builder, intermediates)
    fields = {key.title().replace("_", ""): _option_value(builder, value) for key, value in attributes.items()}
    union = f"BuiltinOptions{_UNIONS.get(name, '')}"
    options = (
        {union: _table(builder, name, **fields), f"{union}Type": getattr(getattr(tflite, union), name)} if name else {}
    )
    if operator.kind == "STABLEHLO_CASE":
        # Its one field is a vector of integers, as Int32Vector's is.
        branches = _table(builder, "Int32Vector", Values=fields["BranchSubgraphIndices"])
        options = {"BuiltinOptions2": branches, "BuiltinOptions2Type": _CASE_OPTIONS}
    return _table(
        builder,
        "Operator",
        OpcodeIndex=kinds.index(operator.kind),
        Inputs=_vector(builder, [index_of.get(tensor, -1) for tensor in operator.inputs]),
        Outputs=_vector(builder, [index_of[tensor] for tensor in operator.outputs]),
        **({"Intermediates": intermediates} if intermediates else {}),
        **options,
    )


def _code(builder, kind):
    code = _BUILTINS.get(kind, tflite.BuiltinOperator.CUSTOM)
    custom = builder.CreateString(kind) if code == tflite.BuiltinOperator.CUSTOM else None
    return _table(builder, "OperatorCode", DeprecatedBuiltinCode=min(code, 127), BuiltinCode=code, CustomCode=custom)


def tflite_bytes(graph, subgraphs=(), sparse_layouts=None, buffers_from=None, signatures=None):
    """Operators name `subgraphs` by index, from 1. With `buffers_from`, data follows the flatbuffer at that offset.

    `signatures` maps names to subgraphs, from 0.
    """
    builder = flatbuffers.Builder()
    buffers, appended = [_table(builder, "Buffer")], bytearray()
    kinds = list(dict.fromkeys(operator.kind for part in (graph, *subgraphs) for operator in part.operators))

    offsets = []

    def buffer(values):
        if values is None:
            return 0
        if buffers_from:
            buffers.append(_table(builder, "Buffer", Offset=buffers_from + len(appended), Size=values.nbytes))
            appended.extend(values.tobytes())
        else:
            buffers.append(_table(builder, "Buffer", Data=builder.CreateByteVector(values.tobytes())))
        return len(buffers) - 1

    def subgraph(part):
        used = [*part.inputs, *(tensor for op in part.operators for tensor in op.inputs + op.outputs if tensor)]
        used += [tensor for op in part.operators for tensor in op.attributes.get("intermediates", ())]
        index_of = {tensor: index for index, tensor in enumerate(dict.fromkeys([*used, *part.outputs]))}
        offsets.extend(-1 if tensor.arena_offset is None else tensor.arena_offset for tensor in index_of)
        layouts = sparse_layouts or {}
        tensors = [_tensor(builder, tensor, buffer(tensor.values()), layouts.get(tensor)) for tensor in index_of]
        return _table(
            builder,
            "SubGraph",
            Tensors=_tables(builder, tensors),
            Operators=_tables(builder, [_operator(builder, operator, index_of, kinds) for operator in part.operators]),
            Inputs=_vector(builder, [index_of[tensor] for tensor in part.inputs]),
            Outputs=_vector(builder, [index_of[tensor] for tensor in part.outputs]),
        )

    def plan():
        if max(offsets, default=-1) < 0:
            return None
        words = np.array([0, 1 + len(subgraphs), len(offsets), *offsets], np.int32)
        name = builder.CreateString("OfflineMemoryAllocation")
        return _tables(builder, [_table(builder, "Metadata", Name=name, Buffer=buffer(words))])

    def signature(name, index):
        return _table(builder, "SignatureDef", SignatureKey=builder.CreateString(name), SubgraphIndex=index)

    model = _table(
        builder,
        "Model",
        Version=3,
        Subgraphs=_tables(builder, [subgraph(part) for part in (graph, *subgraphs)]),
        OperatorCodes=_tables(builder, [_code(builder, kind) for kind in kinds]),
        Metadata=plan(),
        Buffers=_tables(builder, buffers),
        SignatureDefs=_tables(builder, [signature(*pair) for pair in (signatures or {}).items()]),
    )
    builder.Finish(model, b"TFL3")
    return bytes(builder.Output()).ljust(buffers_from or 0, b"\0") + appended


def write_tflite(graph, path, **layout):
    path.write_bytes(tflite_bytes(graph, **layout))
    return path
