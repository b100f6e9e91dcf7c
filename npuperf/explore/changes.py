"""Changes to the hardware or the model that are worth estimating. Whether they help is decided elsewhere."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import inf, lcm

from npuperf.cost.work import BRICK_CHANNELS
from npuperf.errors import ConfigError
from npuperf.estimation import Estimate
from npuperf.explore.channel_edits import Width, free_widths, with_widths
from npuperf.explore.fallback_edits import float_conversions, islands, without
from npuperf.explore.tradeoff import Tradeoff, whole_kib
from npuperf.graph import Graph, Operator
from npuperf.hardware import Area, Config
from npuperf.hardware.resolve import library, with_settings
from npuperf.schedule.program import compile_program

# Time within this share of another counts as the same.
NO_LOSS = 0.01
# Rounding down by more than this is pruning, not alignment.
_MOST_CHANNELS_LOST = 0.15
_MOST_WIDTHS_CHANGED = 4
# A budget beyond both of these is another class of chip, not advice.
_MOST_SRAM_GROWTH = 4
SMALL_SRAM_BYTES = 512 * 1024
_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")


@dataclass(frozen=True, eq=False)
class Change:
    kind: str
    action: str
    details: tuple[str, ...] = ()
    settings: Mapping[str, object] = field(default_factory=dict)
    edit: Callable[[], Graph] | None = None
    # Roughly the most that it could save, in seconds: this decides only whether it is tried.
    promise: float = 0
    # Of changes with the same topic, only the best is reported.
    topic: str = ""


def sram_budgets(estimate: Estimate, curve: Sequence[Tradeoff]) -> Iterator[Change]:
    config = estimate.config
    short = [limit for limit in estimate.limits if limit.excess_bytes and limit.area is Area.SRAM]
    if short:
        settings = {limit.key: whole_kib(limit.needed_bytes) for limit in short}
        action = f"Provide {max(settings.values()) // 1024:,} KiB of SRAM, the least that works"
        other = "To do with less, shrink the tensors that make the peak: a smaller input, or fewer channels there."
        yield Change("more_sram", action, (other,), settings)
        return

    def within(point: Tradeoff) -> dict[str, object]:
        settings: dict[str, object] = {"arena_cache_size": whole_kib(point.budget_bytes)}
        if config.mode.optimise != "Performance":
            settings["optimise"] = "Performance"
        return settings

    capacity = config.memories[Area.SRAM].capacity_bytes
    most = min(inf if capacity is None else capacity, max(_MOST_SRAM_GROWTH * estimate.sram_bytes, SMALL_SRAM_BYTES))
    curve = [point for point in curve if whole_kib(point.budget_bytes) <= most]
    if not curve:
        return
    # The knee: the smallest budget that gives nine tenths of all there is to gain.
    target = curve[-1].inference_time + 0.1 * (estimate.inference_time - curve[-1].inference_time)
    if knee := next((point for point in curve if point.inference_time <= target < estimate.inference_time), None):
        action = f"Give the scheduler {whole_kib(knee.budget_bytes) // 1024:,} KiB of SRAM"
        yield Change("more_sram", action, settings=within(knee))
    least = next((point for point in curve if point.inference_time <= estimate.inference_time * (1 + NO_LOSS)), None)
    if least and whole_kib(least.budget_bytes) < estimate.sram_bytes:
        action = f"Cut the SRAM budget to {whole_kib(least.budget_bytes) // 1024:,} KiB"
        yield Change("less_sram", action, settings=within(least))


def faster_memories(estimate: Estimate, areas: Iterable[Area]) -> Iterator[Change]:
    for area in areas:
        memory = estimate.config.memories[area]
        waits = {
            limit: sum(row["time"] for row in estimate.pass_rows if row["bound"] == f"{area.label} {limit}")
            for limit in ("bandwidth", "latency")
        }
        change = partial(Change, "faster_memory", topic=area)
        # A port cannot take more than one beat a cycle.
        if memory.clock_scale < 1 and waits["bandwidth"]:
            scale = min(2 * memory.clock_scale, 1)
            rate = memory.peak_bytes_per_cycle * estimate.summary["core_clock"] / 1e9
            action = f"Use faster {area.label}: {rate * scale / memory.clock_scale:.3g} GB/s, not {rate:.3g}"
            yield change(action, settings={f"{area}_clock_scale": scale}, promise=waits["bandwidth"] / 2)
        if waits["latency"]:
            read, write = memory.read_latency_cycles / 2, memory.write_latency_cycles / 2
            settings = {f"{area}_read_latency": read} | ({f"{area}_write_latency": write} if write else {})
            action = f"Halve the latency of {area.label}, to {read:g} cycles a read"
            yield change(action, settings=settings, promise=waits["latency"] / 2)


def memory_modes(estimate: Estimate) -> Iterator[Change]:
    """One mode for each other way to place the data, under the present SRAM budget."""
    config, budget = estimate.config, estimate.config.mode.arena_cache_bytes
    seen = {(config.arena, config.constants)}
    outside = [area.label for area in config.memories if area is not Area.SRAM]
    promise = sum(row["time"] for row in estimate.pass_rows if row["bound"].startswith(tuple(outside)))
    for name in dict.fromkeys([*config.source.document.names("Memory_Mode"), *library().names("Memory_Mode")]):
        # A mode that this system cannot have is refused.
        with suppress(ConfigError):
            settings: dict[str, object] = {"memory_mode": name}
            other = with_settings(config, settings)
            if (other.arena, other.constants) in seen:
                continue
            seen.add((other.arena, other.constants))
            if budget is not None and other.mode.arena_cache_bytes != budget:
                settings["arena_cache_size"] = budget
            maps, weights = other.arena.area.label, other.constants.memory.label
            where = f"feature maps and weights in {maps}" if maps == weights else f"{maps} arena, weights in {weights}"
            # Weights in SRAM save time; an arena outside it saves SRAM.
            is_faster = other.constants.memory is Area.SRAM or config.has_cache
            action = f"Use memory mode {name}: {where}"
            yield Change("memory_mode", action, (), settings, None, promise * is_faster, other.arena.area)
        if len(seen) == 3 or (len(seen) == 2 and Area.DRAM not in config.memories):
            return


def npu_sizes(estimate: Estimate) -> Iterator[Change]:
    config = estimate.config
    for kind, settings in zip(("smaller_npu", "larger_npu"), _neighbours(config), strict=True):
        if settings:
            name = settings.get("accelerator_config")
            larger = kind == "larger_npu"
            what = f"the {name}" if name else f"an array with {'twice' if larger else 'half'} the MACs"
            yield Change(kind, f"Step {'up' if larger else 'down'} to {what}", settings=settings)


def _neighbours(config: Config) -> list[dict[str, object]]:
    """The settings for the next size down and the next size up."""
    family, _, size = config.names.accelerator_config.rpartition("-")
    names = [*library().names("Accelerator"), *config.source.document.names("Accelerator")]
    parts = [name.rpartition("-") for name in names]
    sizes = {int(end): f"{start}-{end}" for start, _, end in parts if start == family and end.isdecimal()}
    macs = config.npu.array.macs
    if size == str(macs) and len(sizes) > 1:
        below = max((other for other in sizes if other < macs), default=0)
        above = min((other for other in sizes if other > macs), default=0)
        return [{"accelerator_config": sizes[other]} if other else {} for other in (below, above)]
    is_grid = config.npu.array.dataflow != "block" or {"array_rows", "array_columns"} & set(config.source.overrides)
    key = "array_columns" if is_grid else "macs"
    return [{key: config.value(key) // 2}, {key: config.value(key) * 2}]


def cpu_work(estimate: Estimate) -> Iterator[Change]:
    """Float inputs and outputs, then the other fallbacks, grouped by the rule that they broke."""
    program = compile_program(estimate.graph, estimate.config.npu, estimate.cpu_only)
    graph, objections = program.graph, program.objections
    seconds = {
        step.operators[0]: row["time"]
        for step, row in zip(program.passes, estimate.pass_rows, strict=True)
        if step.on_cpu
    }
    conversions = [operator for operator in float_conversions(graph) if operator in objections]
    if conversions:
        ends = sorted({"inputs" if operator.kind == "QUANTIZE" else "outputs" for operator in conversions})
        yield Change(
            "integer_io",
            f"Export the model with integer {' and '.join(ends)}",
            ("The CPU now converts to or from float. Your application must use the integers as they are.",),
            edit=partial(without, graph, [[operator] for operator in conversions]),
            promise=sum(seconds.get(operator, 0) for operator in conversions),
        )

    groups: dict[tuple[str, str], list[list[Operator]]] = defaultdict(list)
    causes: dict[tuple[str, str], list[Operator]] = defaultdict(list)
    for island in islands(graph, objections.keys()):
        if set(island) <= set(conversions):
            continue
        cause = max(island, key=lambda operator: (operator.kind not in _CONVERSIONS, seconds.get(operator, 0)))
        key = cause.type_name, objections[cause].rule
        groups[key].append(island)
        causes[key] += [one for one in island if (one.type_name, objections[one].rule) == key]
    for (type_name, rule), group in groups.items():
        first, count = causes[type_name, rule][0], len(causes[type_name, rule])
        others = sorted({operator.type_name for island in group for operator in island} - {type_name})
        what = f"{count} {type_name} operators" if count > 1 else f"{type_name} '{first.name}'"
        yield Change(
            "fallback",
            f"Get {what} off the CPU" + (f", with the {', '.join(others)} around" if others else ""),
            (f"It breaks the rule: {rule} Found: {objections[first].found}.", objections[first].remedy),
            edit=partial(without, graph, group),
            promise=sum(seconds.get(operator, 0) for island in group for operator in island)
            + min(len(group), estimate.summary["npu_runs"] - 1) * estimate.config.host.handover_seconds,
            topic=f"{type_name} {rule}",
        )


def channel_counts(estimate: Estimate) -> Iterator[Change]:
    """The costliest layers whose channels fill neither the micro-block nor a brick, rounded down or up."""
    array = estimate.config.npu.array
    seconds: dict[str, float] = defaultdict(float)
    for row in estimate.pass_rows:
        seconds[row["name"]] += row["time"]

    def cost(width: Width) -> float:
        return sum(seconds[operator.name] for operator in width.operators)

    widths = sorted(free_widths(estimate.graph), key=cost, reverse=True)
    granule = array.micro_blocks[0][2] * array.cores
    tried = []
    for multiple in dict.fromkeys((granule, lcm(granule, BRICK_CHANNELS))):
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
