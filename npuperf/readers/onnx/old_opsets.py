"""Restates the nodes of opsets 1 to 6 as opset 7 has them. The onnx package infers few shapes before that."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from npuperf.graph import Shape
from npuperf.readers.onnx.tensors import attribute_value

FIRST_MODERN_OPSET = 7
_DROPPED = ("consumed_inputs", "is_test", "output_sequence", "broadcast")
_BROADCASTING = ("Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Greater", "Less")


def modernised(node: onnx.NodeProto, shape_of: Callable[[str], Shape]) -> list[onnx.NodeProto]:
    """The node, after any that must now prepare its operands."""
    if node.domain not in ("", "ai.onnx"):
        return [node]
    old = {attribute.name: attribute_value(attribute) for attribute in node.attribute}
    retired, added = _attribute_changes(node.op_type, old)
    kept = [attribute for attribute in node.attribute if attribute.name not in (*_DROPPED, *retired)]
    new = helper.make_node(node.op_type, node.input, node.output, node.name, **added)
    new.attribute.extend(kept)
    helper_name = f"{''.join(node.output)}/operand"
    if node.op_type == "Reshape" and "shape" in old:
        new.input.append(helper_name)
        shape = numpy_helper.from_array(np.array(old["shape"], np.int64))
        return [helper.make_node("Constant", [], [helper_name], value=shape), new]
    if node.op_type == "Gemm" and len(shape_of(node.input[0])) > 2:
        # Caffe2's exports rely on its dense layer flattening the input.
        new.input[0] = helper_name
        return [helper.make_node("Flatten", node.input[:1], [helper_name]), new]
    if (axis := _broadcast_axis(node.op_type, old)) is not None and len(node.input) == 2:
        rank, other_rank = (len(shape_of(name)) for name in node.input)
        # The second operand lines up from `axis`, and today's broadcasting lines it up from the end.
        if other_rank and (missing := list(range(other_rank, rank - axis % max(rank, 1)))):
            new.input[1] = helper_name
            return [helper.make_node("Unsqueeze", node.input[1:], [helper_name], axes=missing), new]
    return [new]


def _broadcast_axis(kind: str, old: dict[str, Any]) -> int | None:
    if kind == "PRelu":
        return 1
    return old.get("axis") if kind in _BROADCASTING else None


def _attribute_changes(kind: str, old: dict[str, Any]) -> tuple[tuple[str, ...], dict[str, Any]]:
    """The attributes that go, and those that take their place."""
    if kind in _BROADCASTING:
        return ("axis",), {}
    if kind == "Reshape":
        return ("shape",), {}
    if kind == "Concat" and "axis" not in old:
        return (), {"axis": 1}
    if kind == "Pad" and "paddings" in old:
        return ("paddings",), {"pads": old["paddings"]}
    if kind == "Cast" and isinstance(old.get("to"), str):
        return ("to",), {"to": onnx.TensorProto.DataType.Value(old["to"].upper())}
    if kind == "Upsample" and "height_scale" in old:
        return ("height_scale", "width_scale"), {"scales": [1.0, 1.0, old["height_scale"], old["width_scale"]]}
    return (), {}
