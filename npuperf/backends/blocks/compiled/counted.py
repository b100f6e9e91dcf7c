"""A compiled graph with each run of the NPU written out as its passes, so that they can be counted like operators."""

from collections.abc import Iterator
from dataclasses import replace

from npuperf.backends.blocks.commands import Kernel, Region
from npuperf.backends.blocks.compiled.layers import COPY, DecodedPass, macs_of, pass_name, type_name
from npuperf.backends.blocks.compiled.program import NpuCall, decoded
from npuperf.backends.blocks.datapath.work import OutputStep
from npuperf.backends.blocks.decoding.addresses import LastWriters
from npuperf.graph import Constant, DType, Graph, Operator, Tensor
from npuperf.graph.compiled import FIRST_DATA_INPUT
from npuperf.ops import Counts, register_operator
from npuperf.ops.counts import total

_PASS = "ethos-u pass"
_DTYPES = {8: DType.INT8, 16: DType.INT16, 32: DType.INT32, 64: DType.INT64}
_FIELDS = {
    **dict.fromkeys(("ADD", "SUB", "AVERAGE_POOL", "SUM_POOL", "REDUCE_SUM"), "adds"),
    **dict.fromkeys(("MUL", "LEAKY_RELU"), "multiplies"),
    "DIV": "divides",
    **dict.fromkeys(("MAX_POOL", "MIN_POOL", "ARG_MAX", "MIN", "MAX", "ABS"), "comparisons"),
    **dict.fromkeys(("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL"), "comparisons"),
    **dict.fromkeys(("AND", "OR", "XOR", "NOT", "AND_NOT", "SHL", "SHR", "LSR", "CLZ"), "logic_ops"),
}
_NOTE = (
    "the model is compiled, so the NPU's rows are its passes: parameters are counted from their shapes, a table "
    "look-up counts as one nonlinear operation, and clamps and rescaling are left out"
)


@register_operator(_PASS, weights=(0, 1), traffic=lambda operator: operator.attributes["traffic"])
def _as_decoded(operator: Operator) -> Counts:
    counts: Counts = operator.attributes["counts"]
    return counts


def with_passes_as_operators(graph: Graph) -> Graph:
    runs = decoded(graph).runs
    expansion = _Expansion(runs)
    return replace(expansion.graph(graph), notes=(*graph.notes, _NOTE) if runs else graph.notes)


class _Expansion:
    def __init__(self, runs: dict[Operator, NpuCall]) -> None:
        self.runs = runs
        self.passes = 0
        self.parameters: dict[object, tuple[Tensor, Tensor]] = {}

    def graph(self, graph: Graph) -> Graph:
        operators: list[Operator] = []
        for operator in graph.operators:
            if operator in self.runs:
                operators += self._passes(operator)
            else:
                self.passes += 1
                operators.append(replace(operator, bodies=tuple(map(self.graph, operator.bodies))))
        return replace(graph, operators=tuple(operators))

    def _passes(self, operator: Operator) -> Iterator[Operator]:
        run = self.runs[operator]
        first, self.passes = self.passes, self.passes + len(run.layers)
        names = [pass_name(layer, index) for index, layer in enumerate(run.layers, first)]
        results = [_result(name, layer) for name, layer in zip(names, run.layers, strict=True)]
        for layer, name, result, sources in zip(run.layers, names, results, _sources(run), strict=True):
            parameters = self._parameters(operator, layer, name)
            maps = [results[index] for index in sources if index is not None]
            maps += filter(None, operator.inputs[FIRST_DATA_INPUT:] if None in sources or not maps else ())
            read_bits = sum(volume.elements for volume in layer.ifms) * (
                layer.chain[0].work.ifm_bits if layer.chain else 8
            )
            read_bytes = read_bits // 8 + sum(tensor.size_bytes for tensor in parameters if tensor)
            counts = Counts(macs=layer.macs) if layer.sums_products else total(map(_counts, layer.kernels))
            attributes = {"counts": counts, "traffic": (read_bytes, result.size_bytes)}
            source_type = "+".join(layer.operator_types)
            yield Operator(_PASS, (*parameters, *maps), (result,), attributes, name, source_type)

    def _parameters(self, operator: Operator, layer: DecodedPass, name: str) -> tuple[Tensor | None, Tensor | None]:
        if not layer.weight_count:
            return None, None
        channels = layer.ofm.channels
        weights = Tensor(name, (channels, layer.weight_count // channels), DType.INT8, constant=Constant(None))
        bias = Tensor(name, (channels,), DType.INT32, constant=Constant(None))
        store = operator.inputs[1]
        return self.parameters.setdefault((store and store.constant, layer.weights_origin), (weights, bias))


def _result(name: str, layer: DecodedPass) -> Tensor:
    return Tensor(name, (1, *layer.stored_ofm), _DTYPES[layer.chain[-1].ofm.bits if layer.chain else 8])


def _sources(run: NpuCall) -> list[dict[int | None, None]]:
    """For each pass, those whose results it reads, and None if it reads what came before the run."""
    writers = LastWriters[int]()
    sources: list[dict[int | None, None]] = [{} for _ in run.layers]
    for issue, accesses in zip(run.stream.issues, run.stream.accesses, strict=True):
        for access in accesses:
            if access.is_write:
                writers.write(access, issue.pass_index)
            elif access.region is not Region.CONSTANTS:
                found = (index for index in writers.of(access) if index is None or index < issue.pass_index)
                sources[issue.pass_index].update(dict.fromkeys(found))
    return sources


def _counts(kernel: Kernel) -> Counts:
    work, outputs = kernel.work, kernel.work.ofm.elements
    fields = {"macs": macs_of(kernel), "hyperbolics": outputs if OutputStep.TABLE in work.output_steps[0] else 0}
    if kernel.weights:
        fields["adds"] = outputs
    elif kernel.operation in _FIELDS and type_name(kernel) != COPY:
        inputs = work.kernel_positions * (work.ifm.channels if work.engine.mixes_channels else 1)
        fields[_FIELDS[kernel.operation]] = outputs * max(inputs - 1, 1)
    return Counts(**fields)
