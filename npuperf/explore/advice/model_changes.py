"""Changes to the model that are worth estimating. Whether they help is decided elsewhere."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from math import sqrt

from npuperf.backends.backend import Placed
from npuperf.backends.table import backend_of
from npuperf.estimation import Estimate
from npuperf.explore.advice.changes import Change
from npuperf.explore.advice.channel_edits import Width, free_widths, with_widths
from npuperf.explore.advice.fallback_edits import float_conversions, islands, with_stand_ins, without_conversions
from npuperf.explore.advice.input_edits import for_smaller_image
from npuperf.explore.advice.operator_edits import (
    POST_PROCESSING,
    decoding,
    heads_of,
    replacements,
    with_replacement,
    without_decoding,
)
from npuperf.graph import Graph, Operator
from npuperf.ops import count_macs
from npuperf.rewrites import deployable
from npuperf.rewrites.quantisation import is_quantised

# Rounding down by more than this is pruning, not alignment.
_MOST_CHANNELS_LOST = 0.15
_MOST_WIDTHS_CHANGED = 4
_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")
# From 256 to 224, or from 224 to 192.
_ONE_SIZE_DOWN = 0.875


def _seconds_in(estimate: Estimate, operators: Iterable[Operator]) -> float:
    """The time of the passes that hold these operators, whatever else is fused into them."""
    names = {operator.name for operator in operators}
    return float(sum(row["time"] for row in estimate.pass_rows if row["name"].partition("#")[0] in names))


def integer_io(estimate: Estimate, graph: Graph) -> Iterator[Change]:
    """`graph` is the estimate's, as its operators were placed."""
    seconds = {fallback.name: fallback.seconds for fallback in estimate.fallbacks}
    if conversions := [operator for operator in float_conversions(graph) if operator.name in seconds]:
        ends = sorted({"inputs" if operator.kind == "QUANTIZE" else "outputs" for operator in conversions})
        yield Change(
            "integer_io",
            f"Export the model with integer {' and '.join(ends)}",
            ("The CPU now converts to or from float. Your application must use the integers as they are.",),
            edit=partial(without_conversions, graph, conversions),
            promise=sum(seconds[operator.name] for operator in conversions),
        )


def cpu_work(estimate: Estimate, placed: Placed) -> Iterator[Change]:
    """A float model; or float inputs and outputs, and then the other fallbacks, grouped by the rule that they broke."""
    graph, on_cpu = placed
    fallbacks = dict(zip(on_cpu, estimate.fallbacks, strict=True))
    if not is_quantised(graph) and any(map(count_macs, fallbacks)):
        reason = "The NPU runs no floating point. Leave out --precision as-is for this estimate."
        edit = partial(deployable, estimate.graph, "int8")
        yield Change("quantise", "Quantise the model to int8", (reason,), edit=edit, promise=estimate.inference_time)
        return
    yield from integer_io(estimate, graph)
    conversions = float_conversions(graph)

    groups: dict[tuple[str, str], list[list[Operator]]] = defaultdict(list)
    for island in islands(graph, fallbacks.keys() - conversions):
        cause = max(island, key=lambda operator: (operator.kind not in _CONVERSIONS, fallbacks[operator].seconds))
        # No NPU could take over post-processing, and no single layer can stand for the steps of a loop.
        if not any(operator.kind in POST_PROCESSING or operator.bodies for operator in island):
            groups[cause.type_name, fallbacks[cause].rule].append(island)
    for (type_name, rule), group in groups.items():
        members = [fallbacks[operator] for island in group for operator in island]
        first, *alike = (one for one in members if (one.operator_type, one.rule) == (type_name, rule))
        others = sorted({one.operator_type for one in members} - {type_name})
        what = f"{len(alike) + 1} {type_name} operators" if alike else f"{type_name} '{first.name}'"
        yield Change(
            "fallback",
            f"Get {what} off the CPU" + (f", with the {', '.join(others)} around" if others else ""),
            (f"{rule} Found: {first.found}.", first.remedy),
            edit=partial(with_stand_ins, graph, group),
            promise=sum(one.seconds for one in members)
            + min(len(group), estimate.summary["npu_runs"] - 1) * estimate.config.host.handover_seconds,
            topic=f"{type_name} {rule}",
        )


def cut_decoding(estimate: Estimate) -> Iterator[Change]:
    if tail := decoding(estimate.graph):
        names = tuple(head.name for head in heads_of(estimate.graph, tail))
        yield Change(
            "decoding",
            f"End the model at its last layers, and leave the {len(tail)} operators of decoding to your application",
            (
                "It then decodes only the boxes whose score passes a threshold. The new time includes one scan of "
                "the outputs on the CPU, which an estimate of the cut model leaves out, but not those few boxes.",
            ),
            edit=partial(without_decoding, estimate.graph, tail),
            promise=_seconds_in(estimate, tail),
            outputs=names if all(names) and len(set(names)) == len(names) else (),
        )


def cheaper_operators(estimate: Estimate) -> Iterator[Change]:
    for replacement in replacements(estimate.graph):
        count = len(replacement.groups)
        yield Change(
            "replace",
            f"Retrain with {replacement.new_kind} in place of {count} {replacement.old_name}",
            edit=partial(with_replacement, estimate.graph, replacement),
            promise=_seconds_in(estimate, (operator for group in replacement.groups for operator in group)),
            topic=replacement.old_name,
        )


def smaller_input(estimate: Estimate) -> Iterator[Change]:
    """One size down; or, if the feature maps do not fit, as far down as their share of the memory asks for."""
    graph, arena = estimate.graph, estimate.config.arena.area
    maps = estimate.footprint.working_bytes.get(arena, 0)
    excess = max((limit.excess_bytes for limit in estimate.limits if limit.area is arena), default=0)
    factor = min(_ONE_SIZE_DOWN, sqrt(1 - excess / maps)) if excess < maps else _ONE_SIZE_DOWN
    if smaller := for_smaller_image(graph, factor):
        now, before = ("x".join(map(str, one.inputs[0].shape)) for one in (smaller, graph))
        action = f"Export the model for an input of {now}, not {before}"
        cost = "It sees less detail: check its accuracy, and retrain if need be."
        yield Change("input", action, (cost,), edit=lambda: smaller)


def channel_counts(estimate: Estimate) -> Iterator[Change]:
    """The costliest layers whose channels leave a part of the NPU idle, rounded down or up."""
    seconds: dict[str, float] = defaultdict(float)
    for row in estimate.pass_rows:
        seconds[row["name"]] += row["time"]

    def cost(width: Width) -> float:
        return sum(seconds[operator.name] for operator in width.operators)

    widths = sorted(free_widths(estimate.graph), key=cost, reverse=True)
    tried = []
    for multiple in backend_of(estimate.config).levers(estimate.config).channel_multiples:
        odd = [width for width in widths if width.channels % multiple]
        near = [width for width in odd if width.channels % multiple <= _MOST_CHANNELS_LOST * width.channels]
        for chosen, step in ((near, 0), (odd, multiple)):
            counts = {one: one.channels // multiple * multiple + step for one in chosen[:_MOST_WIDTHS_CHANGED]}
            if not counts or counts in tried:
                continue
            tried.append(counts)
            layers = (f"{one.tensors[0].name}: {one.channels} -> {count} channels" for one, count in counts.items())
            yield Change(
                "channels",
                f"Retrain with channel counts that are multiples of {multiple}",
                tuple(layers),
                edit=partial(with_widths, estimate.graph, counts),
            )
