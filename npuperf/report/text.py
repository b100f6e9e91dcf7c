"""The summary of an estimate as text, laid out as Vela's users know it."""

from collections.abc import Iterator

from npuperf.backends.table import backend_of
from npuperf.estimation import Estimate
from npuperf.estimation.rows import number_in
from npuperf.explore.advice.search import Advice
from npuperf.hardware import Area
from npuperf.report.advice_text import advice_lines, next_step, tradeoff_lines
from npuperf.report.confidence import expected_error, grounds
from npuperf.report.figures import duration, shape, shortened, size
from npuperf.report.plain import printable
from npuperf.report.power import power_sentences
from npuperf.report.verdict import arena_sentence, bound_sentence, verdict_on_fit

_LABEL_WIDTH = 46
_VALUE_WIDTH = 14
_PEAK_TENSORS_SHOWN = 4
# An arena that is this many times the tensors is explained.
_NOTABLY_MORE = 1.05
_GIB = 2**30


def summary_text(
    estimate: Estimate, advice: Advice | None = None, *, cpu_operations: bool = False, lists_advice: bool = False
) -> str:
    """A terminal shows the end, so the verdict stands there."""
    listed = (tradeoff_lines(estimate, advice), advice_lines(estimate, advice)) if advice and lists_advice else ()
    sections = [
        _configuration(estimate),
        _memory(estimate, shows_peak=lists_advice),
        _placement(estimate, cpu_operations),
        *(_traffic(estimate, area) for area in estimate.config.areas),
        _work(estimate),
        [*grounds(estimate), *(f"Note: {note}" for note in estimate.notes)],
        *listed,
        _verdict(estimate, advice, is_full=lists_advice),
    ]
    blocks = ("\n".join(printable(line.rstrip()) for line in section) for section in sections)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _verdict(estimate: Estimate, advice: Advice | None, *, is_full: bool) -> Iterator[str]:
    summary, config = estimate.summary, estimate.config
    yield "Verdict"
    sentences = [
        *verdict_on_fit(estimate),
        f"It takes {duration(estimate.inference_time)}. {expected_error(estimate)}",
        bound_sentence(estimate),
        *power_sentences(summary, config, has_rate=config.power.rate_hz is not None),
        *(next_step(estimate, advice, is_full=is_full) if advice else ()),
    ]
    yield from (f"  {sentence}" for sentence in sentences)


def _line(label: str, value: object, unit: str = "") -> str:
    text = f"{value:,.2f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)
    return f"{label} {text:>{max(_LABEL_WIDTH + _VALUE_WIDTH - len(label), 0)}} {unit}"


def _configuration(estimate: Estimate) -> Iterator[str]:
    summary, config = estimate.summary, estimate.config
    yield f"Network summary for {estimate.network}"
    if config.system.board:
        yield _line("Board", config.system.board, "" if config.has_npu else "(no NPU)")
    if config.has_npu:
        unused = "(unused)" if estimate.cpu_only else ""
        yield _line("Accelerator configuration", summary["accelerator_configuration"], unused)
    yield _line("System configuration", summary["system_config"])
    yield _line("Memory mode", summary["memory_mode"])
    if config.has_npu:
        yield _line("Accelerator clock", f"{summary['core_clock'] / 1e6:g}", "MHz")
    yield from (_line(*fact) for fact in backend_of(config).facts(config))
    yield _line(
        "Host CPU" if config.has_npu else "CPU",
        summary["host"],
        f"at {(config.host.cpu_clock_hz or summary['core_clock']) / 1e6:g} MHz",
    )
    for area in config.areas:
        yield _line(
            f"Design peak {config.label(area)} bandwidth",
            number_in(summary, f"{area.column}_bandwidth") * _GIB / 1e9,
            "GB/s",
        )


def _memory(estimate: Estimate, *, shows_peak: bool) -> Iterator[str]:
    summary, config = estimate.summary, estimate.config
    count = estimate.footprint.weight_count or summary["total_original_weights"]
    for area in config.areas:
        unit = "KiB"
        if area is config.constants.area and count:
            bits = 8 * summary["total_npu_encoded_weights"] / count
            unit += f" ({bits:.2f} bits per weight)"
        used_kib = number_in(summary, f"{area.column}_memory_used")
        if area is config.constants.area and not config.has_npu:
            used_kib += summary["cpu_constant_bytes"] / 1024
        name = config.part(area) if backend_of(config).words.names_parts else config.label(area)
        yield _line(f"Total {name} used", used_kib, unit)
    if estimate.footprint.tensor_arena_bytes is not None:
        where = f"bytes, in {config.label(config.arena.area)}"
        yield _line("Tensor arena for the interpreter", summary["tensor_arena_bytes"], where)
    if config.has_npu:
        yield _line("Model file as deployed", summary["model_file_bytes"], "bytes")
    if config.npu.support.operator_rules != "generic" and not (estimate.graph.is_compiled or estimate.cpu_only):
        yield "These sizes are predicted. `npuperf deploy` compiles a quantised .tflite file, and writes its firmware."
    parts = estimate.arena_parts
    is_short = any(limit.excess_bytes and limit.area is Area.SRAM for limit in estimate.limits)
    if parts and (
        is_short or (summary["tensor_arena_bytes"] > _NOTABLY_MORE * estimate.sram_bytes and parts.scratch_bytes)
    ):
        yield arena_sentence(estimate)
    is_peak_decisive = is_short and not (parts and parts.is_scratch_bound)
    if (shows_peak or is_peak_decisive) and estimate.pass_rows and (tensors := estimate.peak_tensors):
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
    total, has_npu = max(on_cpu + on_npu, 1), estimate.config.has_npu
    if has_npu:
        kind = backend_of(estimate.config).words.passes.replace("passes", "")
        yield f"{summary['passes_before_fusing']} passes fused into {summary['passes_after_fusing']} {kind}"
    yield f"CPU operators = {on_cpu} ({on_cpu / total:.1%}) {summary['cpu_operator_types']}"
    if cpu_operations:
        for fallback in estimate.fallbacks:
            inputs, outputs = (", ".join(map(shape, side)) for side in (fallback.input_shapes, fallback.output_shapes))
            name = shortened(fallback.name, 60)
            yield f"   CPU: {fallback.operator_type} {name} ({inputs} -> {outputs}), {duration(fallback.seconds)}"
            if has_npu:
                yield f"        {fallback.rule} Found: {fallback.found}."
                yield f"        {fallback.remedy}"
    elif on_cpu and has_npu and not estimate.cpu_only:
        yield "   (--show-cpu-operations gives the reasons)"
    if has_npu:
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
    summary, config = estimate.summary, estimate.config
    yield _line("Neural network macs", estimate.nn_macs, "MACs/batch")
    yield _line("Network Tops/s", f"{summary['nn_tops']:.4f}", "Tops/s")
    if total := estimate.cycles_total:
        yield _line("NPU cycles", summary["cycles_npu"], "cycles/batch")
        for area in config.areas:
            cycles = number_in(summary, f"cycles_{area.column}_access")
            yield _line(f"{config.label(area)} Access cycles", cycles, "cycles/batch")
        useful, stalled = summary["cycles_useful"] / total, summary["cycles_stall"] / total
        yield _line("Total cycles", total, f"cycles/batch ({useful:.0%} useful MACs, {stalled:.0%} stalled)")
    if summary["area"] and not config.is_board:
        yield _line("Area of NPU and SRAM (first-order)", summary["area"], "mm2")
    rate = f"ms, {summary['inferences_per_second']:,.2f} inferences/s (batch size {summary['batch_size']})"
    yield _line("Batch Inference time", f"{estimate.inference_time * 1e3:,.3f}", rate)
    if config.has_npu:
        npu, cpu, host = (duration(number_in(summary, f"{one}_time")) for one in ("npu", "cpu", "host_overhead"))
        yield f"  NPU {npu}, CPU fallback {cpu}, host overhead {host}"
