"""An .onnx file to a Graph with ONNX's own operators, in which every shape is worked out."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from npuperf.errors import ModelError
from npuperf.graph import Constant, Dialect, DType, Graph, Operator, Shape, Tensor
from npuperf.ops.counting import blaming, check_inputs, is_foldable
from npuperf.ops.operands import describe, known_values
from npuperf.readers.binding import Binding, Declared, bind
from npuperf.readers.limits import MAX_GROWN_ELEMENTS
from npuperf.readers.onnx import control, tensors
from npuperf.readers.onnx.contrib import unpacked
from npuperf.readers.onnx.folding import Array, evaluate
from npuperf.readers.onnx.functions import with_functions_inlined
from npuperf.readers.onnx.inference import SETTING_ELEMENTS, Types, infer, schema_of, tensor_type
from npuperf.readers.onnx.old_opsets import FIRST_MODERN_OPSET, modernised
from npuperf.readers.onnx.structure import in_order, names_read, unread

_DAMAGED = "it is a truncated or damaged ONNX file. Download or export it again"
_COMPILED = ("EPContext", "TRTKernel", "super_layer")
# Constants computed on demand call each other, so a longer chain of them would overflow the stack.
_LAZY_DEPTH = 32
_LITERAL_TYPES = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


def read_onnx(source: bytes | onnx.ModelProto, path: Path, binding: Binding) -> Graph:
    try:
        # Reading edits the model, and the graph must not follow its owner's later edits.
        model = onnx.load_model_from_string(source) if isinstance(source, bytes) else deepcopy(source)
        if not model.graph.output or not model.opset_import:
            raise ModelError(_DAMAGED)
        return _Reader(with_functions_inlined(model), path).main(binding)
    # Protobuf gives bytes for text that is not UTF-8, and any number for an enumeration.
    except (DecodeError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelError(_DAMAGED) from error


def declared_onnx_inputs(data: bytes) -> dict[str, Declared]:
    try:
        graph = onnx.load_model_from_string(data).graph
    except DecodeError as error:
        raise ModelError(_DAMAGED) from error
    stored = {proto.name for proto in graph.initializer}
    return {info.name: tensors.declared_shape(info.type) for info in graph.input if info.name not in stored}


class _Value(NamedTuple):
    tensor: Tensor
    type: onnx.TypeProto
    lazy_depth: int = 0
    # Its shape rests on a guess about an unknown operator.
    is_guess: bool = False


_Scope = ChainMap[str, _Value]


class _Reader:
    def __init__(self, model: onnx.ModelProto, path: Path) -> None:
        self.model, self.path = model, path
        self.opsets = {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in model.opset_import}
        self.is_old = self.opsets.get("", FIRST_MODERN_OPSET) < FIRST_MODERN_OPSET
        if self.is_old:
            self.opsets[""] = FIRST_MODERN_OPSET
        self.declared: dict[str, onnx.TypeProto] = {}
        self.symbols: dict[str, int] = {}
        self.notes: list[str] = []
        self.unpacked: dict[Tensor, Tensor] = {}
        # Most initialisers share their type and shape with others.
        self.stored_type = cache(helper.make_tensor_type_proto)

    def main(self, binding: Binding) -> Graph:
        graph = self.model.graph
        # Old files list their weights among the inputs too.
        stored = {proto.name for proto in graph.initializer} | {proto.values.name for proto in graph.sparse_initializer}
        inputs = [info for info in graph.input if info.name not in stored]
        declared = {
            info.name: tensors.declared_shape(info.type) for info in inputs if info.type.HasField("tensor_type")
        }
        bound = bind(declared, binding, unused=unread(declared, graph.node))
        self.symbols = bound.symbols
        self.notes += bound.notes
        types = [
            helper.make_tensor_type_proto(info.type.tensor_type.elem_type, bound.shapes[info.name])
            if info.name in declared
            else info.type
            for info in inputs
        ]
        result, _ = self.graph(graph, ChainMap(), dict(zip((info.name for info in inputs), types, strict=True)))
        return replace(result, name=self.path.stem, notes=tuple(dict.fromkeys(self.notes)))

    def graph(self, proto: onnx.GraphProto, outer: _Scope, input_types: Types) -> tuple[Graph, list[_Value]]:
        scope = outer.new_child()
        self.declared |= {info.name: info.type for info in (*proto.value_info, *proto.output)}
        for stored in proto.initializer:
            scope[stored.name] = self.stored(stored.name, stored)
        for sparse in proto.sparse_initializer:
            scope[sparse.values.name] = self.stored(sparse.values.name, sparse)
        for name, kind in input_types.items():
            scope[name] = _Value(tensors.tensor_of(name, kind), kind)
        operators = [operator for node in self.nodes(proto, scope) for operator in self.node(node, scope)]
        results = [self.look_up(scope, info.name, "the graph's output") for info in proto.output]
        inputs, outputs = tuple(scope[name].tensor for name in input_types), tuple(value.tensor for value in results)
        return Graph(proto.name, inputs, outputs, tuple(operators), is_canonical=False), results

    def nodes(self, proto: onnx.GraphProto, scope: _Scope) -> Iterator[onnx.NodeProto]:
        def shape_of(name: str) -> Shape:
            return self.look_up(scope, name, "an operator").tensor.shape

        for node in in_order(proto.node):
            yield from modernised(node, shape_of) if self.is_old else [node]

    def stored(self, name: str, proto: onnx.TensorProto | onnx.SparseTensorProto) -> _Value:
        if isinstance(proto, onnx.SparseTensorProto):
            tensor, element_type = tensors.sparse_initialiser(name, proto), proto.values.data_type
        else:
            tensor, element_type = tensors.initialiser(name, proto, self.path.parent), proto.data_type
            if proto.external_data and tensor.constant and not tensor.constant.load:
                location = next(entry.value for entry in proto.external_data if entry.key == "location")
                if tensor.dtype is DType.INT64:
                    raise ModelError(
                        f"its data file '{location}' is missing, and holds the shapes or indices in '{name}'. "
                        "Put it beside the model"
                    )
                self.notes.append(
                    f"the weights file '{location}' is missing; put it beside the model to use its values"
                )
        return _Value(tensor, self.stored_type(element_type, tensor.shape))

    @staticmethod
    def look_up(scope: _Scope, name: str, reader: str) -> _Value:
        try:
            return scope[name]
        except KeyError:
            raise ModelError(f"{reader} needs '{name}', which nothing computes. Export the model again") from None

    def node(self, node: onnx.NodeProto, scope: _Scope) -> Sequence[Operator]:
        if node.domain == "ai.onnx":
            node.domain = ""
        if node.op_type in _COMPILED:
            raise ModelError("it is already compiled for one accelerator. Pass the .onnx file that it was made from")
        if node.op_type == "Constant" and node.attribute:
            scope[node.output[0]] = self.literal(node.output[0], node.attribute[0])
            return []
        name = node.name or next(filter(None, node.output), node.op_type)
        reader = f"{node.op_type} '{name}'"
        values = {key: self.look_up(scope, key, reader) for key in node.input if key}
        operator = self.unfinished(node, name, values)
        check_inputs(operator)
        is_guess = any(value.is_guess for value in values.values())
        try:
            with blaming(operator):
                if node.op_type in control.KINDS and not node.domain:
                    return self.control_flow(node, operator, scope)
                types = infer(node, operator, {key: value.type for key, value in values.items()}, self.opsets)
                operator = self.finished(node, operator, types, scope, is_guess)
        except ModelError:
            if not is_guess:
                raise
            return [self.finished(node, operator, {}, scope, is_guess)]
        return self.folded(node, operator, scope, max((value.lazy_depth for value in values.values()), default=0))

    def literal(self, name: str, attribute: onnx.AttributeProto) -> _Value:
        value = tensors.attribute_value(attribute)
        if not isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
            value = numpy_helper.from_array(np.array(value, _LITERAL_TYPES.get(attribute.name, object)))
        return self.stored(name, value)

    def unfinished(self, node: onnx.NodeProto, name: str, values: dict[str, _Value]) -> Operator:
        """The operator without its outputs."""
        kind, version = node.op_type, self.opsets.get(node.domain, 1)
        options = {a.name: tensors.attribute_value(a) for a in node.attribute if a.type != onnx.AttributeProto.GRAPH}
        inputs = [values[key].tensor if key else None for key in node.input]
        if kind in ("Softmax", "LogSoftmax", "Hardmax") and version < 13:
            options = {"axis": 1, **options, "opset": version}
        if kind == "DFT" and version < 20:
            options.setdefault("axis", 1)
        if kind == "ATen":
            kind = options.get("operator", kind)
        at = {"MatMulNBits": 1, "MatMulBnb4": 1, "GatherBlockQuantized": 0}.get(kind, len(inputs))
        if at < len(inputs) and (packed := inputs[at]):
            inputs[at] = self.unpacked.setdefault(packed, unpacked(packed, options.get("bits", 4)))
        return Operator(kind, tuple(inputs), (), options, name, dialect=Dialect.ONNX)

    def finished(
        self, node: onnx.NodeProto, operator: Operator, types: Types | None, scope: _Scope, is_guess: bool = False
    ) -> Operator:
        """Adds the outputs. The file's own statement of a shape serves only where none can be worked out."""
        outputs = []
        for name in node.output:
            kind = types[name] if types and name in types else onnx.TypeProto()
            if name in self.declared and tensors.static_shape(kind) is None and (stated := self.stated_type(name)):
                kind = stated
            elif types is None and node.input and node.input[0] and not schema_of(node.op_type, node.domain, 1):
                kind, is_guess = scope[node.input[0]].type, True
                self.notes.append(
                    f"nothing gives the output shape of {operator.kind}, so it is taken to be that of its first input; "
                    "give it a shape rule with --plugin"
                )
            outputs.append(tensors.tensor_of(name, kind) if name else Tensor("", (0,), DType.FLOAT32))
            scope[name] = _Value(outputs[-1], kind, is_guess=is_guess)
        if operator.kind == "Reshape" and (source := operator.input(0)):
            ends = (source, outputs[0])
            if all(end.dtype is not DType.OPAQUE for end in ends) and source.elements != outputs[0].elements:
                raise ValueError(f"it reshapes {source.elements} elements to {outputs[0].elements}")
        return replace(operator, outputs=tuple(outputs))

    def stated_type(self, name: str) -> onnx.TypeProto | None:
        shape = tensors.declared_shape(self.declared[name])
        sizes = [self.symbols.get(size) if isinstance(size, str) else size for size in shape or ()]
        if shape is None or None in sizes:
            return None
        return helper.make_tensor_type_proto(self.declared[name].tensor_type.elem_type, sizes)

    def folded(self, node: onnx.NodeProto, operator: Operator, scope: _Scope, depth: int) -> Sequence[Operator]:
        """Marks the outputs that are known before the network runs. Small ones are computed now, for later shapes."""
        inputs = [tensor for tensor in operator.inputs if tensor]
        is_measure = operator.kind in ("Shape", "Size")
        if not is_measure and not all(tensor.constant and tensor.constant.load for tensor in inputs):
            return [operator]
        ends = (*inputs, *operator.outputs)
        if not inputs or not operator.outputs or any(tensor.dtype is DType.OPAQUE for tensor in ends):
            return [operator]
        if is_measure:
            sizes = inputs[0].shape[operator.attributes.get("start", 0) : operator.attributes.get("end")]
            known = np.array(sizes if operator.kind == "Shape" else inputs[0].elements, np.int64)
            return [self.with_constants(node, operator, scope, [Constant(partial(np.asarray, known))], 0)]
        if node.domain or not is_foldable(operator):
            return [operator]
        if operator.kind == "ConstantOfShape" and operator.outputs[0].dtype.is_float and not depth:
            # A stored shape filled with one number stands in for weights that were left out.
            self.with_constants(node, operator, scope, [Constant(None)], 0)
            return []
        constants = []
        is_affordable = max(t.elements for t in operator.outputs) <= MAX_GROWN_ELEMENTS + sum(
            t.elements for t in inputs
        )
        is_small = all(tensor.elements <= SETTING_ELEMENTS for tensor in ends)
        is_eager = is_small and (depth >= _LAZY_DEPTH or not operator.outputs[0].dtype.is_float)
        for index, name in enumerate(node.output):
            element_type = scope[name].type.tensor_type.elem_type or onnx.TensorProto.FLOAT
            load = partial(evaluate, node, operator, self.opsets, index, helper.tensor_dtype_to_np_dtype(element_type))
            known_now: Array | None = load() if is_eager and name else None
            lazy = load if depth < _LAZY_DEPTH and is_affordable and name else None
            constants.append(Constant(lazy if known_now is None else partial(np.asarray, known_now)))
        return [self.with_constants(node, operator, scope, constants, 0 if is_eager else depth)]

    @staticmethod
    def with_constants(
        node: onnx.NodeProto, operator: Operator, scope: _Scope, constants: Sequence[Constant], depth: int
    ) -> Operator:
        outputs = [replace(t, constant=constant) for t, constant in zip(operator.outputs, constants, strict=True)]
        for name, tensor in zip(node.output, outputs, strict=True):
            scope[name] = _Value(tensor, scope[name].type, depth + 1)
        return replace(operator, outputs=tuple(outputs))

    def control_flow(self, node: onnx.NodeProto, operator: Operator, scope: _Scope) -> Sequence[Operator]:
        protos = {attribute.name: attribute.g for attribute in node.attribute}
        options = dict(operator.attributes)
        if node.op_type == "If":
            condition = known_values(operator, 0)
            if condition is not None:
                taken, results = self.graph(protos["then_branch" if condition[0] else "else_branch"], scope, {})
                scope.update(zip(node.output, results, strict=True))
                return taken.operators
            branches = self.branches(operator, [protos["then_branch"], protos["else_branch"]], scope)
            bodies = [body for body, _ in branches]
            types = control.branch_types(operator, [(body, [v.type for v in values]) for body, values in branches])
        else:
            given = [scope[name].type if name else tensor_type(DType.INT64, ()) for name in node.input]
            loop = control.Loop(operator, given, self.opsets[""])
            names = [info.name for info in protos["body"].input]
            body, results = self.graph(protos["body"], scope, dict(zip(names, loop.body_types(), strict=True)))
            options["trip_count"] = loop.trip_count(body)
            bodies, types = [body], loop.result_types(body, [value.type for value in results])
        # What the bodies take from outside is an input too.
        captured = [scope[name].tensor for name in dict.fromkeys(names_read(node)) if name and name in scope]
        inputs = (*operator.inputs, *(tensor for tensor in captured if tensor not in operator.inputs))
        operator = replace(operator, inputs=inputs, attributes=options, bodies=tuple(bodies))
        return [self.finished(node, operator, dict(zip(node.output, types, strict=False)), scope)]

    def branches(
        self, operator: Operator, protos: Sequence[onnx.GraphProto], scope: _Scope
    ) -> list[tuple[Graph, list[_Value]]]:
        """The branches that can run with these shapes."""
        branches, errors = [], []
        for proto in protos:
            try:
                branches.append(self.graph(proto, scope, {}))
            except ModelError as error:
                errors.append(error)
        if not branches:
            raise errors[0]
        if errors:
            self.notes.append(f"one branch of {describe(operator)} cannot run with these shapes, and is left out")
        return branches
