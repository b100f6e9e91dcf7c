"""A PyTorch export as ExecuTorch deploys it: in PyTorch's layout at its ends, and decomposed for TOSA."""

from dataclasses import replace

from npuperf.graph import DType, Graph, Operator, Tensor
from npuperf.ops.counting import blaming
from npuperf.readers.limits import MAX_OPERATORS, check_count
from npuperf.rewrites.attention import without_nan_guards
from npuperf.rewrites.conversion import convert
from npuperf.rewrites.editing import noted, pruned, substituted
from npuperf.rewrites.executorch import decomposition
from npuperf.rewrites.executorch.emitter import TorchEmitter
from npuperf.rewrites.executorch.fusion import fused, with_layers_folded
from npuperf.rewrites.executorch.kernels import with_portable_kernels
from npuperf.rewrites.expansion import with_bodies_inlined
from npuperf.rewrites.folding import folded
from npuperf.rewrites.quantisation import is_quantised, quantised
from npuperf.rewrites.quantised_onnx import with_quantisation_absorbed
from npuperf.rewrites.tosa.rescales import WIDENED_KINDS, WIDENINGS

# Importing the decompositions registers them.
__all__ = ["decomposition", "deployed_by_executorch"]

_CONVERSIONS = {
    "QUANTIZE": "quantized_decomposed.quantize_per_tensor",
    "DEQUANTIZE": "quantized_decomposed.dequantize_per_tensor",
}
_DEPLOYED = (
    "it is estimated as ExecuTorch {}.{} would deploy it: inputs and outputs keep PyTorch's layout and type, "
    "and the CPU quantises them"
)


def deployed_by_executorch(graph: Graph, dtype: DType | None) -> Graph:
    """`dtype` is what a float network is quantised to, if at all."""
    absorbed = replace(with_quantisation_absorbed(with_bodies_inlined(graph)), notes=graph.notes)
    source = fused(_converted(with_portable_kernels(with_layers_folded(without_nan_guards(folded(absorbed))))))
    if dtype and not is_quantised(source):
        note = (
            f"this float model is estimated as if quantised to {dtype}; --precision as-is shows the file as it stands"
        )
        source = noted(source, note)
    else:
        dtype = None
    result = _with_float_ends(quantised(source, dtype), graph)
    operators = tuple(map(_named, result.operators))
    if graph.executorch_version < (1, 6):
        operators = tuple(map(_with_shared_rescales, operators))
    return noted(replace(result, operators=operators), _DEPLOYED.format(*graph.executorch_version))


def _converted(graph: Graph) -> Graph:
    emitter = TorchEmitter(graph)
    for operator in graph.operators:
        emitter.source = operator
        with blaming(operator):
            as_made = {tensor: emitter.value(tensor) for tensor in emitter.layouts.taken_plain(operator)}
            emitter.values.update({tensor: emitter.in_plain_layout(tensor) for tensor in as_made})
            convert(emitter, operator)
            emitter.values.update(as_made)
        emitter.record_layout()
        check_count(len(emitter.operators), MAX_OPERATORS, "operators once its recurrent layers are unrolled")
    outputs = []
    for tensor in graph.outputs:
        emitter.source = Operator("output", (), (tensor,), name=tensor.name, source_type="aten.permute")
        outputs.append(emitter.in_plain_layout(tensor).tensor)
    return pruned(replace(graph, outputs=tuple(outputs), operators=tuple(emitter.operators), is_canonical=True))


def _with_float_ends(graph: Graph, exported: Graph) -> Graph:
    """Inputs and outputs that the export has as floats stay floats. What the CPU alone uses is not converted twice."""

    def as_float(tensor: Tensor) -> Tensor:
        return replace(tensor, dtype=DType.FLOAT32, quantisation=None, is_variable=False)

    def needs_conversion(ends: tuple[Tensor, ...], originals: tuple[Tensor, ...]) -> dict[Tensor, Tensor]:
        pairs = zip(ends, originals, strict=True)
        return {end: as_float(end) for end, was in pairs if was.dtype.is_float and not end.dtype.is_float}

    inputs, outputs = needs_conversion(graph.inputs, exported.inputs), needs_conversion(graph.outputs, exported.outputs)
    operators = (
        *(Operator("QUANTIZE", (real,), (end,), name=end.name) for end, real in inputs.items()),
        *graph.operators,
        *(Operator("DEQUANTIZE", (end,), (real,), name=end.name) for end, real in outputs.items()),
    )
    ends = tuple(inputs.get(end, end) for end in graph.inputs), tuple(outputs.get(end, end) for end in graph.outputs)
    state = {end: replace(end, is_variable=False) for end in (*graph.inputs, *ends[0]) if end.is_variable}
    return pruned(substituted(replace(graph, inputs=ends[0], outputs=ends[1]), operators, state))


def _named(operator: Operator) -> Operator:
    """With ExecuTorch's name, if it is a conversion."""
    if operator.builtin in _CONVERSIONS and not operator.source_type:
        return replace(operator, source_type=_CONVERSIONS[operator.kind])
    return operator


def _with_shared_rescales(operator: Operator) -> Operator:
    """Before 1.6, a map is rescaled once for all the arithmetic that reads it, and not for each reader."""
    maps = [tensor for tensor in operator.inputs[: 1 if operator.kind == "SUM" else 2] if tensor]
    if operator.builtin not in WIDENED_KINDS or not all(tensor.quantisation for tensor in maps):
        return operator
    # A product or a sum takes each input as it is. Others bring their inputs to one scale.
    scales = [tensor.quantisation.scales[0] for tensor in maps if tensor.quantisation]
    common = None if operator.kind in ("MUL", "SUM") else max(scales)
    return replace(operator, attributes={**operator.attributes, WIDENINGS: tuple((one, common) for one in maps)})
