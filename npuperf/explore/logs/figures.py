"""A log's readings as figures of one inference, each beside the estimate's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from npuperf.errors import NpuperfError
from npuperf.explore.logs.operators import OperatorTime, profile_of
from npuperf.explore.logs.reading import Log
from npuperf.explore.saved import Saved
from npuperf.graph import Graph, Toolchain
from npuperf.graph.compiled import NPU_RUN, npu_runs, operands_of
from npuperf.hardware import Area

# What each family calls its two ports, by its `operator_rules`.
_PORTS = {"ethos-u55": ("AXI0", "AXI1"), "ethos-u85": ("SRAM", "EXT")}
_READ, _WRITTEN = "_RD_DATA_BEAT_RECEIVED", "_WR_DATA_BEAT_WRITTEN"
# Runs that differ by more than this are worth a note. If their traffic does by more than that, they are of two models.
_NOTABLE_SPREAD = 0.1
_MOST_TRAFFIC_SPREAD = 0.25

# The estimate's figure, and the log's.
Pair = tuple[float, float]


@dataclass
class LogFigures:
    # By summary column; or, for what is only a part of one, by a name of the same form.
    pairs: dict[str, Pair] = field(default_factory=dict)
    # The names in `pairs` that are of bus traffic.
    traffic: list[str] = field(default_factory=list)
    operators: Sequence[OperatorTime] = ()
    # How many times the log gives its figures.
    runs: int = 1
    # The most by which the log has rounded the time.
    time_step: float = 0
    is_of_another_npu: bool = False
    notes: list[str] = field(default_factory=list)


def figures_of(log: Log, result: Saved, graph: Graph | None) -> LogFigures:
    """Of several runs, each figure's median is taken."""
    _check_one_model(log)
    typical = {name: median(values) for name, values in log.readings.items()}
    profile, figures = profile_of(log, result), LogFigures()
    figures.operators = profile.operators
    # The size of a program is printed twice in one run.
    repeats = (len(values) for name, values in log.readings.items() if name != "model_file_bytes")
    figures.runs = max(1, len(profile.totals), *repeats)
    figures.notes += _spreads({**log.readings, "ticks": profile.totals}, figures.runs)
    if log.has_unnamed_counters:
        figures.notes.append("the log does not say which events its numbered counters count, so they are left out")

    cycles = _active_cycles(typical, figures.notes)
    stated = {name: typical.get(name) for name in ("npu_runs", "tensor_arena_bytes", "model_file_bytes")}
    stated |= {"inference_time": _time(typical, cycles, result, figures), "cycles_total": cycles}
    summary = dict(result.summary)
    # What the log states takes the place of what its operators add up to.
    for name, value in (*_from_profile(profile.operators, figures.notes), *stated.items()):
        if value is not None and summary.get(name) is not None:
            figures.pairs[name] = summary[name], value if name.endswith("_time") else round(value)
    _add_traffic(typical, result, figures)
    if "planned_bytes" in typical and graph and graph.is_compiled and graph.toolchain is Toolchain.EXECUTORCH:
        scratch_bytes = max((operands_of(run).arena.size_bytes for run in npu_runs(graph)), default=0)
        figures.pairs["planned_bytes"] = summary["tensor_arena_bytes"] - scratch_bytes, round(typical["planned_bytes"])
    return figures


def _check_one_model(log: Log) -> None:
    """A file moves the same bytes every time, however long that takes."""
    for name, values in log.readings.items():
        usual = median(values)
        alike = [value for value in values if abs(value - usual) <= _MOST_TRAFFIC_SPREAD * usual]
        if name.endswith(_READ) and 2 * len(alike) <= len(values):
            raise NpuperfError(
                f"{log.name} holds runs of more than one model: {name} ranges from {min(values):,.0f} to "
                f"{max(values):,.0f}. Keep the lines of one"
            )


def _spreads(readings: Mapping[str, Sequence[float]], runs: int) -> Iterator[str]:
    if runs > 1:
        yield f"the log has {runs} runs, and each figure is their median"
    for name in ("NPU_ACTIVE", "NPU_TOTAL", "inference_time", "whole_milliseconds", "ticks"):
        values = readings.get(name)
        if values and 0 < (1 + _NOTABLE_SPREAD) * min(values) < max(values):
            yield f"the slowest run takes {max(values) / min(values) - 1:.0%} longer than the fastest"
            return


def _active_cycles(typical: Mapping[str, float], notes: list[str]) -> float | None:
    """A counter that reads 0 was never started."""
    if typical.get("NPU_ACTIVE") or not typical.get("NPU_TOTAL"):
        return typical.get("NPU_ACTIVE") or None
    if "NPU_IDLE" not in typical:
        notes.append("the log's cycles include those in which the NPU is idle, which it does not give apart")
    return max(typical["NPU_TOTAL"] - typical.get("NPU_IDLE", 0), 0) or None


def _from_profile(operators: Sequence[OperatorTime], notes: list[str]) -> Iterator[tuple[str, float]]:
    on_cpu = [one for one in operators if one.operator != NPU_RUN]
    if operators and operators[0].measured_time is not None:
        yield "inference_time", sum(one.measured_time or 0 for one in operators)
        yield "cpu_time", sum(one.measured_time or 0 for one in on_cpu)
    elif operators:
        notes.append("the log does not show how long a tick is, so operators are compared by their share of the time")
    if operators and operators[0].measured_count is not None:
        yield "cpu_operators", sum(one.measured_count or 0 for one in on_cpu)
        yield "npu_runs", sum(one.measured_count or 0 for one in operators if one.operator == NPU_RUN)


def _time(typical: Mapping[str, float], cycles: float | None, result: Saved, figures: LogFigures) -> float | None:
    if typical.get("inference_time"):
        return typical["inference_time"]
    if "whole_milliseconds" in typical:
        figures.time_step = 1e-3
        figures.notes.append("the log gives the time in whole milliseconds")
        return typical["whole_milliseconds"] / 1000 or None
    if not typical.get("cpu_cycles"):
        return None
    npu_hz = float(result.config["core_clock"])
    cpu_hz = float(result.config.get("cpu_clock", npu_hz))
    # Half, so that clocks other than the config's still pass.
    if cycles and typical.get("waiting_cpu_cycles", typical["cpu_cycles"]) / cpu_hz < cycles / npu_hz / 2:
        figures.notes.append(
            "the CPU's cycles are left out: they leave no time for the NPU's, as on a simulator or while the CPU sleeps"
        )
        return None
    figures.notes.append(f"the time is the log's CPU cycles at the config's {cpu_hz / 1e6:g} MHz")
    return typical["cpu_cycles"] / cpu_hz


def _add_traffic(typical: Mapping[str, float], result: Saved, figures: LogFigures) -> None:
    config, summary = result.config, dict(result.summary)
    ports = _PORTS.get(config.get("operator_rules", ""), ())
    counted = {name.partition("_")[0] for name in typical if name.endswith((_READ, _WRITTEN))}
    if not counted <= set(ports):
        # Its beats are of another width, and its ports lead elsewhere.
        figures.is_of_another_npu = True
        return
    for index, port in enumerate(ports):
        area = Area(config[f"axi{index}_port"])
        columns = [area.column]
        if config[f"{config['const_mem_area'].lower()}_port"] == Area.SRAM:
            # The summary lists constants in SRAM as on-chip flash, but they come through the SRAM's port.
            columns = {Area.SRAM: [area.column, Area.ON_CHIP_FLASH.column], Area.ON_CHIP_FLASH: []}.get(area, columns)
        total = sum(summary[f"{column}_total_bytes"] for column in columns)
        written = sum(summary[f"{one}_{what}_write_bytes"] for one in columns for what in ("feature_map", "weight"))
        reads, writes = typical.get(port + _READ), typical.get(port + _WRITTEN, None if area.is_writable else 0)
        if reads is not None and writes is not None:
            part, estimated, beats = "total", total, reads + writes
        elif reads is not None:
            part, estimated, beats = "read", total - written, reads
        elif writes is not None and area.is_writable:
            part, estimated, beats = "write", written, writes
        else:
            continue
        name, moved = f"{area.column}_{part}_bytes", round(beats * int(config[f"{area}_port_width"]))
        if name in figures.traffic:
            # Both ports lead to one memory.
            estimated, earlier = figures.pairs[name]
            moved += round(earlier)
        else:
            figures.traffic.append(name)
        figures.pairs[name] = estimated, moved
