"""The summary of an estimate as text, laid out as Vela's users know it."""

from collections.abc import Iterator

from npuperf.backends.table import backend_of
from npuperf.estimation import Estimate
from npuperf.estimation.rows import number_in
from npuperf.explore.advice.search import Advice
from npuperf.hardware import Area
from npuperf.report.advice_text import advice_lines, tradeoff_lines
from npuperf.report.confidence import confidence
from npuperf.report.figures import duration, shape, shortened, size
from npuperf.report.plain import printable
from npuperf.report.verdict import meaning_of_bound, time_by_bound, verdict_on_fit

_LABEL_WIDTH = 46
_VALUE_WIDTH = 14
_PEAK_TENSORS_SHOWN = 4
_GIB = 2**30


def summary_text(estimate: Estimate, advice: Advice | None = None, *, cpu_operations: bool = False) -> str:
    sections = [
        _configuration(estimate),
        _memory(estimate),
        _placement(estimate, cpu_operations),
        *(_traffic(estimate, area) for area in estimate.config.areas),
        _work(estimate),
        _energy(estimate),
        _time(estimate),
        (f"Note: {note}" for note in estimate.notes),
        *((tradeoff_lines(estimate, advice), advice_lines(estimate, advice)) if advice else ()),
    ]
    blocks = ("\n".join(printable(line.rstrip()) for line in section) for section in sections)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _line(label: str, value: object, unit: str = "") -> str:
    text = f"{value:,.2f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)
    return f"{label} {text:>{max(_LABEL_WIDTH + _VALUE_WIDTH - len(label), 0)}} {unit}"


def _configuration(estimate: Estimate) -> Iterator[str]:
    summary, config = estimate.summary, estimate.config
    yield f"Network summary for {estimate.network}"
    yield _line(
        "Accelerator configuration", summary["accelerator_configuration"], "(unused)" if estimate.cpu_only else ""
    )
    yield _line("System configuration", summary["system_config"])
    yield _line("Memory mode", summary["memory_mode"])
    yield _line("Accelerator clock", f"{summary['core_clock'] / 1e6:g}", "MHz")
    yield from (_line(*fact) for fact in backend_of(config).facts(config))
    yield _line("Host CPU", summary["host"], f"at {(config.host.cpu_clock_hz or summary['core_clock']) / 1e6:g} MHz")
    for area in config.areas:
        yield _line(
            f"Design peak {config.label(area)} bandwidth",
            number_in(summary, f"{area.column}_bandwidth") * _GIB / 1e9,
            "GB/s",
        )


def _memory(estimate: Estimate) -> Iterator[str]:
    summary, config = estimate.summary, estimate.config
    count = estimate.footprint.weight_count or summary["total_original_weights"]
    for area in config.areas:
        unit = "KiB"
        if area is config.constants.area and count:
            bits = 8 * summary["total_npu_encoded_weights"] / count
            unit += f" ({bits:.2f} bits per weight)"
        name = config.part(area) if backend_of(config).words.names_parts else config.label(area)
        yield _line(f"Total {name} used", number_in(summary, f"{area.column}_memory_used"), unit)
    extra_bytes = summary["command_stream_bytes"] + summary["cpu_constant_bytes"]
    yield _line("Also stored: commands, CPU operators' constants", extra_bytes / 1024, "KiB")
    if estimate.footprint.tensor_arena_bytes is not None:
        yield _line(
            "Tensor arena for the interpreter",
            summary["tensor_arena_bytes"],
            f"bytes, in {config.label(config.arena.area)}",
        )
        yield _line("Model file as deployed", summary["model_file_bytes"], "bytes")
    yield from verdict_on_fit(estimate)
    if config.npu.support.operator_rules != "generic" and not (estimate.graph.is_compiled or estimate.cpu_only):
        yield "These sizes are predicted. `npuperf deploy` compiles a quantised .tflite file, and writes its firmware."
    if estimate.pass_rows and (tensors := estimate.peak_tensors):
        peak = estimate.pass_rows[estimate.peak_pass]
        work = f"{peak['operators']} -> {peak['ofm_shape']}"
        yield f"SRAM peaks during pass {estimate.peak_pass}, {shortened(peak['name'], 40)} ({work}), which holds:"
        for tensor in tensors[:_PEAK_TENSORS_SHOWN]:
            yield f"  {size(tensor.size_bytes):>14}  {tensor.kind:<14}  {shortened(tensor.name, 60)}"
        if rest := tensors[_PEAK_TENSORS_SHOWN:]:
            yield f"  {size(sum(tensor.size_bytes for tensor in rest)):>14}  {len(rest)} more"


def _placement(estimate: Estimate, cpu_operations: bool) -> Iterator[str]:
    summary = estimate.summary
    on_cpu, on_npu = summary["cpu_operators"], summary["npu_operators"]
    total, kind = max(on_cpu + on_npu, 1), backend_of(estimate.config).words.passes.replace("passes", "")
    yield f"{summary['passes_before_fusing']} passes fused into {summary['passes_after_fusing']} {kind}"
    yield f"CPU operators = {on_cpu} ({on_cpu / total:.1%}) {summary['cpu_operator_types']}"
    if cpu_operations:
        for fallback in estimate.fallbacks:
            inputs, outputs = (", ".join(map(shape, side)) for side in (fallback.input_shapes, fallback.output_shapes))
            name = shortened(fallback.name, 60)
            yield f"   CPU: {fallback.operator_type} {name} ({inputs} -> {outputs}), {duration(fallback.seconds)}"
            yield f"        {fallback.rule} Found: {fallback.found}."
            yield f"        {fallback.remedy}"
    elif on_cpu and not estimate.cpu_only:
        yield "   (--show-cpu-operations gives the reasons)"
    yield f"NPU operators = {on_npu} ({on_npu / total:.1%})"


def _traffic(estimate: Estimate, area: Area) -> Iterator[str]:
    summary, batch = estimate.summary, estimate.summary["batch_size"]
    name = estimate.config.label(area)

    def megabytes(*labels: str) -> float:
        return sum(number_in(summary, f"{area.column}_{label}_bytes") for label in labels) / 1e6

    if total := megabytes("total"):
        yield _line(f"Average {name} bandwidth", total / 1e3 / estimate.inference_time, "GB/s")
        yield _line(f"Input   {name} bandwidth", megabytes("feature_map_read"), "MB/batch")
        yield _line(f"Weight  {name} bandwidth", megabytes("weight_read", "weight_write"), "MB/batch")
        yield _line(f"Output  {name} bandwidth", megabytes("feature_map_write"), "MB/batch")
        yield _line(f"Total   {name} bandwidth", total, "MB/batch")
        yield _line(f"Total   {name} bandwidth per input", total / batch, f"MB/inference (batch size {batch})")


def _work(estimate: Estimate) -> Iterator[str]:
    summary, total = estimate.summary, estimate.cycles_total
    yield _line("Neural network macs", estimate.nn_macs, "MACs/batch")
    yield _line("Network Tops/s", f"{summary['nn_tops']:.4f}", "Tops/s")
    if not total:
        return
    yield _line("NPU cycles", summary["cycles_npu"], "cycles/batch")
    for area in estimate.config.areas:
        yield _line(
            f"{estimate.config.label(area)} Access cycles",
            number_in(summary, f"cycles_{area.column}_access"),
            "cycles/batch",
        )
    yield _line("Total cycles", total, "cycles/batch")
    for label, column in (("useful MACs", "useful"), ("array under-used", "underuse"), ("stalled", "stall")):
        cycles = number_in(summary, f"cycles_{column}")
        yield _line(f"  {label}", cycles, f"({cycles / total:.0%})")


def _energy(estimate: Estimate) -> Iterator[str]:
    summary = estimate.summary
    yield _line("Energy (first-order)", summary["energy"] * 1e6, f"uJ/batch ({estimate.config.names.technology})")
    yield _line("Average power (first-order)", summary["average_power"] * 1e3, "mW")
    yield _line("Area of NPU and SRAM (first-order)", summary["area"], "mm2")


def _time(estimate: Estimate) -> Iterator[str]:
    summary = estimate.summary
    rate = f"ms, {summary['inferences_per_second']:,.2f} inferences/s (batch size {summary['batch_size']})"
    yield _line("Batch Inference time", f"{estimate.inference_time * 1e3:,.3f}", rate)
    for label, column in (("NPU", "npu_time"), ("CPU fallback", "cpu_time"), ("host overhead", "host_overhead_time")):
        yield _line(f"  {label}", f"{number_in(summary, column) * 1e3:,.3f}", "ms")
    share = time_by_bound(estimate).get(summary["bound"], 0) / (estimate.inference_time or 1)
    yield _line("Mostly bound by", summary["bound"], f"({share:.0%} of the time)")
    yield f"  {meaning_of_bound(summary['bound'])}"
    yield from confidence(estimate)
