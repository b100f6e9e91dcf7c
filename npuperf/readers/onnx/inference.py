"""Finds the types and shapes of one ONNX node's outputs."""

from collections.abc import Mapping
from functools import cache
from math import ceil

import onnx
from onnx import helper, numpy_helper, shape_inference

from npuperf.graph import Dialect, DType, Operator, Shape
from npuperf.ops import rule_for
from npuperf.ops.operands import known_values
from npuperf.readers.onnx import contrib
from npuperf.readers.onnx.tensors import ELEMENT_TYPES, static_shape

Types = Mapping[str, onnx.TypeProto]
# Shapes, axes, pads and scales are no longer than this.
SETTING_ELEMENTS = 1024
_CEIL_MODE_OPSET = 22
_FLOAT = onnx.TensorProto.FLOAT
_INDEX_TYPES = (DType.INT32, DType.INT64)
# The operators with an output shape that depends on the values of a floating-point or boolean input.
_SIZED_BY_VALUES = frozenset({"Resize", "Upsample", "OneHot", "MelWeightMatrix"})


@cache
def schema_of(kind: str, domain: str, version: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(kind, version, domain)
    except onnx.defs.SchemaError:
        return None


@cache
def _imports(*opsets: tuple[str, int]) -> list[onnx.OperatorSetIdProto]:
    return [helper.make_opsetid(domain, version) for domain, version in opsets]


def tensor_type(dtype: DType, shape: Shape) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(ELEMENT_TYPES.get(dtype, _FLOAT), list(map(int, shape)))


def infer(node: onnx.NodeProto, operator: Operator, types: Types, opsets: Mapping[str, int]) -> Types | None:
    """None if nothing knows this operator. Raises ValueError if the node disagrees with its inputs."""
    rule = rule_for(operator)
    schema = schema_of(node.op_type, node.domain, _version(operator, opsets.get(node.domain, 1)))
    if schema and not (rule and rule.shape):
        return _by_schema(schema, node, operator, types, opsets)
    if any(
        tensor and static_shape(types[name]) is None for name, tensor in zip(node.input, operator.inputs, strict=True)
    ):
        return None
    if rule and rule.shape:
        shapes = list(rule.shape(operator))
    elif node.op_type in contrib.STANDARD_TWINS:
        shapes = _by_twin(node, operator, types)
    elif node.op_type in contrib.SHAPES:
        shapes = contrib.SHAPES[node.op_type](operator)
    else:
        return None
    dtype = contrib.result_type(operator)
    found = {name: tensor_type(dtype, shape) for name, shape in zip(node.output, shapes, strict=False)}
    if "EmbedLayerNorm" in node.op_type and len(node.output) > 1:
        found[node.output[1]].tensor_type.elem_type = onnx.TensorProto.INT32
    return found


def _version(operator: Operator, stated: int) -> int:
    """With ceil_mode, runtimes drop a window that would start in the padding. Only the newer schemas say so."""
    return max(stated, _CEIL_MODE_OPSET) if operator.attributes.get("ceil_mode") else stated


def _by_schema(
    schema: onnx.defs.OpSchema, node: onnx.NodeProto, operator: Operator, types: Types, opsets: Mapping[str, int]
) -> Types:
    _check_agreement(operator)
    data = {}
    for name, tensor in zip(node.input, operator.inputs, strict=True):
        matters = tensor and (tensor.dtype in _INDEX_TYPES or operator.kind in _SIZED_BY_VALUES)
        if tensor and matters and tensor.elements <= SETTING_ELEMENTS and (values := tensor.values()) is not None:
            data[name] = numpy_helper.from_array(values, name)
    given = {name: types[name] for name in node.input if name}
    # Forms that runtimes accept, and that the onnx package's inference refuses or leaves open.
    if operator.kind == "Range":
        (start,), (stop,), (step,) = (known_values(operator, at) or [None] for at in range(3))
        length = None if start is None or stop is None or step is None else max(ceil((stop - start) / step), 0)
        return {node.output[0]: helper.make_tensor_type_proto(given[node.input[0]].tensor_type.elem_type, [length])}
    if operator.kind == "Pad" and (axes := "".join(node.input[3:])) in data:
        data[axes] = numpy_helper.from_array(numpy_helper.to_array(data[axes]).astype("int64"), axes)
    if operator.kind == "MaxUnpool" and (shape := known_values(operator, 2)):
        return {node.output[0]: helper.make_tensor_type_proto(given[node.input[0]].tensor_type.elem_type, shape)}
    imports = _imports(*opsets.items())
    try:
        if schema.has_type_and_shape_inference_function:
            return shape_inference.infer_node_outputs(schema, node, given, data, opset_imports=imports)
        # An operator that is defined as a function is inferred through its body, which takes a whole model.
        inputs = [helper.make_value_info(name, kind) for name, kind in given.items()]
        model = helper.make_model(
            helper.make_graph([node], "node", inputs, [], list(data.values())), opset_imports=imports
        )
        found = {info.name: info.type for info in shape_inference.infer_shapes(model).graph.value_info}
        if node.op_type == "GroupNormalization":
            found[node.output[0]] = given[node.input[0]]
        return found
    except (shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError) as error:
        raise ValueError(" ".join(str(error).split("==>")[0].split())[:300].rstrip(".")) from None


def _check_agreement(operator: Operator) -> None:
    """What the onnx package's own inference lets pass."""
    options = operator.attributes
    if any(size < 1 for key in ("strides", "dilations", "kernel_shape") for size in options.get(key, ())):
        raise ValueError("strides, dilations and kernel sizes must be 1 or more")
    if any(options.get(key, 1) < 1 for key in ("group", "blocksize", "num_outputs", "q_num_heads", "kv_num_heads")):
        raise ValueError("numbers of groups, blocks, outputs and heads must be 1 or more")
    ifm, weights = operator.input(0), operator.input(3 if operator.kind == "QLinearConv" else 1)
    if "Conv" in operator.kind and ifm and weights and min(len(ifm.shape), len(weights.shape)) > 2:
        expected = weights.shape[0] if operator.kind == "ConvTranspose" else weights.shape[1] * options.get("group", 1)
        if operator.kind != "CausalConvWithState" and ifm.shape[1] != expected:
            raise ValueError(f"its weights take {expected} channels on axis 1, but the input has {ifm.shape[1]}")


def _by_twin(node: onnx.NodeProto, operator: Operator, types: Types) -> list[Shape]:
    version = _version(operator, 19)
    schema = onnx.defs.get_schema(contrib.STANDARD_TWINS[node.op_type][0], version)
    twin = contrib.twin_node(node, set(schema.attributes))
    shapes = [static_shape(types[name]) or () for name in twin.input]
    # How many operands have their channels last: the image, and the weights of the Nhwc operators.
    moved = 2 if operator.kind.startswith("Nhwc") else 1 if contrib.is_channels_last(operator) else 0
    shapes[:moved] = [(shape[0], shape[-1], *shape[1:-1]) for shape in shapes[:moved]]
    given = {name: tensor_type(DType.FLOAT32, shape) for name, shape in zip(twin.input, shapes, strict=True)}
    if twin.op_type == "Where":
        given[twin.input[0]] = types[twin.input[0]]
    bare = Operator(twin.op_type, (None,) * len(twin.input), (), operator.attributes, dialect=Dialect.ONNX)
    shape = static_shape(_by_schema(schema, twin, bare, given, {"": version})[twin.output[0]])
    return [] if shape is None else [(shape[0], *shape[2:], shape[1]) if moved else shape]
