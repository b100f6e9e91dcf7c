"""Changes to the hardware, and to where the data lies, that are worth estimating."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from npuperf.backends.table import backend_of
from npuperf.errors import ConfigError
from npuperf.estimation import Estimate
from npuperf.estimation.result import Fit
from npuperf.explore.tradeoff import Tradeoff, free_sram_bytes, whole_kib
from npuperf.graph import Graph
from npuperf.hardware import Area, Config
from npuperf.hardware.host import HOST_FIXED_KEYS, Host
from npuperf.hardware.keys import keys_of
from npuperf.hardware.library import library
from npuperf.hardware.resolve import with_settings
from npuperf.hardware.units import Duration
from npuperf.pipeline import Estimator

# Time within this share of another counts as the same.
NO_LOSS = 0.01
# A budget beyond both of these is another class of chip, not advice.
_MOST_SRAM_GROWTH = 4
SMALL_SRAM_BYTES = 512 * 1024


class Change(NamedTuple):
    kind: str
    action: str
    details: tuple[str, ...] = ()
    settings: Mapping[str, object] = {}
    edit: Callable[[], Graph] | None = None
    # Roughly the most that it could save, in seconds: this decides only whether it is tried.
    promise: float = 0
    # Of changes with the same topic, only the best is reported.
    topic: str = ""
    # The tensors at which the change ends the model.
    outputs: tuple[str, ...] = ()


def _least_sram(estimate: Estimate, short: Sequence[Fit]) -> Iterator[Change]:
    config, needed = estimate.config, whole_kib(max(limit.needed_bytes for limit in short))
    sram = config.memories[Area.SRAM]
    settings: dict[str, object] = {limit.key: whole_kib(limit.needed_bytes) for limit in short}
    action = f"Provide {needed // 1024:,} KiB of SRAM, " + (
        "which is what the file was compiled for" if estimate.graph.is_compiled else "the least that works"
    )
    if "Sram_capacity" in settings and config.is_board:
        if (spare := (sram.capacity_bytes or 0) // 1024 * 1024 - needed) < 0:
            return
        del settings["Sram_capacity"]
        settings["Sram_reserved"] = spare
        action = f"Keep at most {spare // 1024:,} KiB of SRAM for the application"
    elif "Sram_capacity" in settings:
        settings["Sram_capacity"] = needed + sram.reserved_bytes
    other = "To do with less, shrink the tensors that make the peak: a smaller input, or fewer channels there."
    if (parts := estimate.arena_parts) and parts.is_scratch_bound:
        other = f"To do with less, move {parts.scratch_user} out of the model: its scratch fills the arena."
    elif estimate.graph.is_compiled:
        other = "To do with less, compile the model again with a smaller --arena-cache-size, or --optimise Size."
    yield Change("more_sram", action, (other,), settings)


def sram_budgets(estimate: Estimate, curve: Sequence[Tradeoff]) -> Iterator[Change]:
    config = estimate.config
    if short := [limit for limit in estimate.limits if limit.excess_bytes and limit.area is Area.SRAM]:
        yield from _least_sram(estimate, short)
        return

    def within(point: Tradeoff) -> dict[str, object]:
        settings: dict[str, object] = {"arena_cache_size": whole_kib(point.budget_bytes)}
        if config.mode.optimise != "Performance":
            settings["optimise"] = "Performance"
        return settings

    most = min(free_sram_bytes(config), max(_MOST_SRAM_GROWTH * estimate.sram_bytes, SMALL_SRAM_BYTES))
    curve = [point for point in curve if whole_kib(point.budget_bytes) <= most]
    if not curve:
        return
    # The knee: the smallest budget that gives nine tenths of all there is to gain.
    target = curve[-1].inference_time + 0.1 * (estimate.inference_time - curve[-1].inference_time)
    if knee := next((point for point in curve if point.inference_time <= target < estimate.inference_time), None):
        action = f"Give the scheduler {whole_kib(knee.budget_bytes) // 1024:,} KiB of SRAM"
        yield Change("more_sram", action, settings=within(knee))
    least = next((point for point in curve if point.inference_time <= estimate.inference_time * (1 + NO_LOSS)), None)
    # Nothing else on a board can use the NPU's own cache.
    is_of_use = not (config.system.board and config.has_cache)
    if least and is_of_use and whole_kib(least.budget_bytes) < estimate.sram_bytes:
        action = f"Cut the SRAM budget to {whole_kib(least.budget_bytes) // 1024:,} KiB"
        yield Change("less_sram", action, settings=within(least))


def faster_memories(estimate: Estimate, areas: Iterable[Area]) -> Iterator[Change]:
    for area in () if estimate.config.is_board else areas:
        memory, name = estimate.config.memories[area], estimate.config.label(area)
        waits = {
            limit: sum(row["time"] for row in estimate.pass_rows if row["bound"] == f"{name} {limit}")
            for limit in ("bandwidth", "latency")
        }
        change = partial(Change, "faster_memory", topic=area)
        if (stated := memory.bandwidth_bytes_per_second) and waits["bandwidth"]:
            action = f"Use faster {name}: {2 * stated / 1e9:.3g} GB/s, not {stated / 1e9:.3g}"
            doubled = {f"{area}_bandwidth": f"{2 * stated / 1e9:g}GB/s"}
            yield change(action, settings=doubled, promise=waits["bandwidth"] / 2)
        # A port cannot take more than one beat a cycle.
        elif memory.clock_scale < 1 and waits["bandwidth"]:
            scale = min(2 * memory.clock_scale, 1)
            rate = memory.peak_bytes_per_cycle * estimate.summary["core_clock"] / 1e9
            action = f"Use faster {name}: {rate * scale / memory.clock_scale:.3g} GB/s, not {rate:.3g}"
            yield change(action, settings={f"{area}_clock_scale": scale}, promise=waits["bandwidth"] / 2)
        if waits["latency"]:
            keys = [
                f"{area}_{way}_latency" for way in (("read", "write") if memory.write_latency_cycles else ("read",))
            ]
            settings = {key: _halved(estimate.config, key) for key in keys}
            read = settings[keys[0]]
            action = f"Halve the latency of {name}, to {read if isinstance(read, str) else f'{read:g} cycles'} a read"
            yield change(action, settings=settings, promise=waits["latency"] / 2)


def _halved(config: Config, latency_key: str) -> str | float:
    """In the unit in which it was stated."""
    time = config.durations.get(latency_key)
    return str(Duration(time.seconds / 2)) if time else float(config.value(latency_key) / 2)


def memory_modes(estimate: Estimate) -> Iterator[Change]:
    """Each other way to place the data, under the present SRAM budget."""
    config, budget = estimate.config, estimate.config.mode.arena_cache_bytes
    if not backend_of(config).levers(config).has_memory_modes:
        return
    outside = tuple(config.label(area) for area in config.memories if area is not Area.SRAM)
    promise = sum(row["time"] for row in estimate.pass_rows if row["bound"].startswith(outside))
    seen = {(config.names.system_config, config.arena, config.constants)}
    for other in _other_placements(config):
        if (place := (other.names.system_config, other.arena, other.constants)) in seen:
            continue
        seen.add(place)
        settings: dict[str, object] = {"memory_mode": other.names.memory_mode}
        is_same_system = other.names.system_config == config.names.system_config
        if not is_same_system:
            settings = {"system_config": other.names.system_config, **settings, **_same_host(config, other)}
        if budget is not None and other.mode.arena_cache_bytes != budget:
            settings["arena_cache_size"] = budget
        maps, weights = (other.part(home.memory) for home in (other.arena, other.constants))
        where = f"feature maps and weights in {maps}" if maps == weights else f"{maps} arena, weights in {weights}"
        action = f"Use memory mode {other.names.memory_mode}: {where}"
        if config.system.board:
            action = _relinking(config, other)
        # Weights in SRAM save time; an arena outside it saves SRAM.
        may_be_faster = other.constants.memory is Area.SRAM or config.has_cache or not is_same_system
        yield Change("memory_mode", action, (), settings, None, promise if may_be_faster else 0, other.arena.area)


def _same_host(now: Config, other: Config) -> dict[str, object]:
    """A system may carry the overheads of one runtime. Moving the data does not make those go away."""
    names = (key.name for key in keys_of(Host) if key.name not in HOST_FIXED_KEYS)
    return {name: own for name in names if (own := now.value(name)) is not None and own != other.value(name)}


def _relinking(now: Config, other: Config) -> str:
    """On a board, the place of the data is for the linker script, so only what moves is named."""
    homes = (("arena", now.arena, other.arena), ("model", now.constants, other.constants))
    moves = [
        (what, other.part(new.memory)) for what, old, new in homes if now.part(old.memory) != other.part(new.memory)
    ]
    if not moves:
        return f"Run it as {other.names.system_config}, in memory mode {other.names.memory_mode}"
    if len(moves) > 1 and other.arena.memory is other.constants.memory:
        moves = [("arena and the model", other.part(other.arena.memory))]
    return "Link " + " and ".join(f"the {what} into {where}" for what, where in moves)


def _other_placements(config: Config) -> Iterator[Config]:
    """Only sections of the user's own files, if they have any: the compiler will know no others."""
    if config.system.board:
        from npuperf.explore.boards.catalogue import placements_beside

        own = (config.system.board, config.names.accelerator_config)
        yield from (one for one in placements_beside(config) if (one.system.board, one.names.accelerator_config) == own)
        return
    for name in config.source.document.names("Memory_Mode") or library().names("Memory_Mode"):
        # A mode that this system cannot have is refused.
        with suppress(ConfigError):
            yield with_settings(config, {"memory_mode": name})


def room_on_chip(estimator: Estimator, config: Config) -> Iterator[Change]:
    """What it takes for nothing to spill, or for every weight to stay on chip."""
    capacity, words = config.memories[Area.SRAM].capacity_bytes, backend_of(config).levers(config).all_on_chip
    if config.is_board or capacity is None or not words:
        return
    if (needed := whole_kib(estimator.tables(config).candidates.budgets[-1])) > capacity:
        figures = {"sram": config.label(Area.SRAM), "needed": needed // 1024, "short": (needed - capacity) // 1024}
        action, instead = (text.format_map(figures) for text in words)
        settings = {"Sram_capacity": needed} | ({"arena_cache_size": needed} if config.mode.arena_cache_bytes else {})
        yield Change("more_sram", action, (instead,), settings, topic="capacity")


def npu_sizes(estimate: Estimate) -> Iterator[Change]:
    config, backend = estimate.config, backend_of(estimate.config)
    if not config.is_board and estimate.summary["npu_runs"]:
        grows_its_array = backend.levers(config).grows_its_array
        yield from _array_sizes(config) if grows_its_array else _core_counts(config, backend.words.cores)


def _core_counts(config: Config, name: str) -> Iterator[Change]:
    cores = config.npu.array.cores
    for kind, count in (("smaller_npu", cores // 2), ("larger_npu", cores * 2)):
        if count:
            yield Change(kind, f"Build it with {count} {name}, not {cores}", settings={"cores": count})


def _array_sizes(config: Config) -> Iterator[Change]:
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
