"""Walks a graph, and adds up its operators' work and parameters."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from npuperf.analysis.memory import peak_activation_bytes
from npuperf.analysis.op_costs import OpCosts, read_op_costs
from npuperf.analysis.parameters import ParameterLedger, Parameters
from npuperf.analysis.result import Analysis, NetworkFigures, OperatorFigures, TypeFigures, Uncounted
from npuperf.graph import DType, Graph, Operator
from npuperf.ops import Counts, rule_for
from npuperf.ops.counting import BRANCHES, LOOPS, arguments_of, bodies_run, constant_builders, count_own
from npuperf.ops.counts import total
from npuperf.ops.operands import describe

_WORK = ("macs", "flops", "integer_ops", "float_ops", "comparisons", "logic_ops", "nonlinear_ops")


@dataclass(frozen=True)
class _Entry:
    operator: Operator
    repeats: int
    counts: Counts | None
    parameters: Parameters


def analyze(graph: Graph, *, op_costs: str | Path = "default") -> Analysis:
    costs = read_op_costs(op_costs)
    walk = _Walk()
    walk.visit(graph, repeats=1)
    entries = walk.entries
    by_type = defaultdict(list)
    for entry in entries:
        by_type[entry.operator.type_name].append(entry)
    types = [TypeFigures(type=name, operators=len(group), **_figures(group, costs)) for name, group in by_type.items()]
    notes = [*graph.notes, *walk.notes]
    if walk.ledger.weights_unread:
        notes.append(
            f"sparsity leaves out {walk.ledger.weights_unread:,} weights that are absent, packed or too large to read"
        )
    return Analysis(
        network=graph.name,
        totals=_totals(graph, entries, costs),
        operators=tuple(_operator_figures(entry, costs) for entry in entries),
        operator_types=tuple(sorted(types, key=lambda figures: -(figures.weighted_cost or 0))),
        uncounted=tuple(_uncounted(entry.operator) for entry in entries if entry.counts is None),
        op_costs=costs,
        notes=tuple(dict.fromkeys(notes)),
    )


class _Walk:
    def __init__(self) -> None:
        self.entries: list[_Entry] = []
        self.notes: list[str] = []
        self.ledger = ParameterLedger()

    def visit(self, graph: Graph, repeats: int) -> None:
        builders = constant_builders(graph)
        for operator in graph.operators:
            if operator in builders:
                self.ledger.prepare(operator)
                continue
            counts = count_own(operator)
            parameters = self.ledger.claim(operator, has_macs=bool(counts and counts.macs))
            self.entries.append(
                _Entry(operator, repeats, counts * repeats if counts and repeats != 1 else counts, parameters)
            )
            if operator.key in BRANCHES and len(operator.bodies) > 1:
                self.notes.append(f"only the dearer branch of {describe(operator)} is counted, with its parameters")
            if operator.key in LOOPS and operator.attributes.get("trip_count") is None:
                self.notes.append(f"the number of trips of {describe(operator)} depends on data: one is counted")
            for body, trips in bodies_run(operator):
                self.ledger.alias(zip(body.inputs, arguments_of(operator), strict=False))
                self.visit(body, repeats * trips)


def _figures(entries: Sequence[_Entry], costs: OpCosts) -> dict[str, Any]:
    parameters = sum((entry.parameters for entry in entries), Parameters())
    figures: dict[str, Any] = {
        "params": parameters.trainable + parameters.fixed,
        "trainable_params": parameters.trainable,
        "fixed_params": parameters.fixed,
        "param_bytes": -(-parameters.bits // 8),
        "weight_sparsity": parameters.zero_weights / parameters.weights_read if parameters.weights_read else None,
    }
    counted = [entry.counts for entry in entries if entry.counts]
    return figures | _work(total(counted), costs) if counted else figures


def _work(counts: Counts, costs: OpCosts) -> dict[str, Any]:
    traffic_bytes = counts.bytes_read + counts.bytes_written
    return {name: getattr(counts, name) for name in (*_WORK, "bytes_read", "bytes_written")} | {
        "weighted_cost": costs.weigh(counts),
        "arithmetic_intensity": counts.flops / traffic_bytes if traffic_bytes else None,
    }


def _operator_figures(entry: _Entry, costs: OpCosts) -> OperatorFigures:
    operator = entry.operator
    # An ONNX operator may leave out its first outputs.
    output = next((tensor for tensor in operator.outputs if tensor.name or tensor.elements), None)
    return OperatorFigures(
        name=operator.name,
        type=operator.type_name,
        output_shape=output.shape if output and output.dtype is not DType.OPAQUE else None,
        repeats=entry.repeats,
        **_figures([entry], costs),
    )


def _totals(graph: Graph, entries: Sequence[_Entry], costs: OpCosts) -> NetworkFigures:
    figures = _work(Counts(), costs) | _figures(entries, costs)
    input_bytes = sum(tensor.size_bytes for tensor in graph.inputs)
    activation_bytes = sum(tensor.size_bytes for entry in entries for tensor in entry.operator.outputs)
    return NetworkFigures(
        operators=len(entries),
        input_bytes=input_bytes,
        activation_sum_bytes=activation_bytes,
        activation_peak_bytes=peak_activation_bytes(graph),
        estimated_total_bytes=input_bytes + activation_bytes + figures["param_bytes"],
        **figures,
    )


def _uncounted(operator: Operator) -> Uncounted:
    if rule_for(operator) is None:
        reason = "no rule counts it; add one with --plugin"
    else:
        reason = "its work depends on data, or on tensors whose size is not known"
    return Uncounted(operator.name, operator.type_name, reason)
