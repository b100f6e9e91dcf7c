"""A language model's prefill and decode, as text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from npuperf.estimation import Estimate
from npuperf.explore.format_version import FORMAT_VERSION
from npuperf.explore.generation.result import STEP_NAMES, Generation
from npuperf.report.figures import duration, size
from npuperf.report.plain import aligned, csv_text, printable
from npuperf.report.tables import as_document
from npuperf.report.verdict import verdict_on_fit


def generation_text(result: Generation) -> str:
    return "".join(f"{printable(line)}\n" for line in _lines(result))


def _lines(result: Generation) -> Iterator[str]:
    npu = result.prefill.summary["accelerator_configuration"]
    yield f"{result.network} on {npu}: a prompt of {result.prompt_tokens:,} tokens, and {result.new_tokens:,} new ones"
    yield ""
    rows = [
        ("Time to the first token", duration(result.time_to_first_token)),
        ("Tokens a second at the start", f"{1 / result.first_decode.inference_time:,.2f}"),
        ("Tokens a second at the end", f"{1 / result.last_decode.inference_time:,.2f}"),
        ("Time to the last token", duration(result.total_time)),
        ("Cache of keys and values", size(result.cache_bytes)),
    ]
    yield from aligned(rows, left=(0,))
    yield ""
    names = ("Prefill", "First decode", "Last decode")
    steps = [(name, *_figures(step)) for name, step in zip(names, result.steps, strict=True)]
    yield from aligned([("One call of", "Time", "MACs", "On the CPU", "Bound by"), *steps], left=(0, 4))
    yield ""
    yield from verdict_on_fit(next((step for step in result.steps if step.fits is False), result.last_decode))
    yield from (f"Note: {note}" for note in result.notes)


def _figures(step: Estimate) -> tuple[str, ...]:
    bound = step.summary["bound"]
    share = sum(row["time"] for row in step.pass_rows if row["bound"] == bound) / step.inference_time
    on_cpu = f"{len(step.fallbacks)} operator(s), {duration(step.summary['cpu_time'])}" if step.fallbacks else "nothing"
    return duration(step.inference_time), f"{step.nn_macs:,}", on_cpu, f"{bound} ({share:.0%} of the time)"


def generation_csv(results: Sequence[Generation]) -> str:
    return csv_text((result.summary for result in results), list(results[0].summary))


def generation_document(result: Generation) -> dict[str, Any]:
    steps = zip(STEP_NAMES, map(as_document, result.steps), strict=True)
    return {"format_version": FORMAT_VERSION, "summary": result.summary, "notes": list(result.notes), **dict(steps)}
