"""A deployment as text, CSV and JSON: each compiled file beside what was predicted of it."""

from collections.abc import Iterator
from typing import Any

from npuperf.estimation.rows import number_in
from npuperf.explore.deployment.run import Attempt, Build, Deployment
from npuperf.report.confidence import confidence
from npuperf.report.figures import duration, figure
from npuperf.report.plain import aligned, printable
from npuperf.report.tables import as_document, summary_csv
from npuperf.report.together_text import together_csv, together_document, together_text
from npuperf.report.verdict import verdict_on_fit

_FIGURES = {
    "Inference time": "inference_time",
    "NPU cycles": "cycles_total",
    "SRAM used": "sram_memory_used",
    "Tensor arena": "tensor_arena_bytes",
    "Model file": "model_file_bytes",
    "CPU operators": "cpu_operators",
}


def deployment_text(deployment: Deployment) -> str:
    blocks = ["\n".join(map(printable, _build_lines(build, deployment))) + "\n" for build in deployment.builds]
    if deployment.together:
        blocks.append(together_text(deployment.together))
    return "\n".join(blocks)


def deployment_csv(deployment: Deployment) -> str:
    if deployment.together:
        return together_csv(deployment.together)
    return summary_csv([build.compiled for build in deployment.builds])


def deployment_document(deployment: Deployment) -> object:
    """What `estimate` gives for the compiled files, with three more keys for each model."""
    if not deployment.together:
        documents = [as_document(build.compiled) | _record(build, deployment) for build in deployment.builds]
        return documents if len(documents) > 1 else documents[0]
    whole = together_document(deployment.together)
    pairs = zip(whole["models"], deployment.builds, strict=True)
    return whole | {"models": [model | _record(build, deployment) for model, build in pairs]}


def _record(build: Build, deployment: Deployment) -> dict[str, Any]:
    return {
        "predicted": dict(build.predicted.summary),
        "vela_flags": [*deployment.settings.hardware_flags, *build.kept.flags],
        "attempts": [
            {"flags": one.flags, "summary": one.estimate and dict(one.estimate.summary), "failure": one.failure}
            for one in build.attempts
        ],
    }


def _build_lines(build: Build, deployment: Deployment) -> Iterator[str]:
    compiled, settings = build.compiled, deployment.settings
    names = settings.config.names
    where = settings.config.system.board or settings.npu
    yield f"{compiled.network} on {where} ({names.system_config}, {names.memory_mode})"
    rows = [("", "Predicted", "Compiled", "Change")]
    for label, column in _FIGURES.items():
        before, after = (number_in(side.summary, column) for side in (build.predicted, compiled))
        change = f"{after / before - 1:+.1%}" if before else ""
        rows.append((label, figure(column, before), figure(column, after), change))
    yield from aligned(rows, left=(0,))
    yield "Runs of Vela:"
    yield from aligned([_attempt_cells(attempt, build, deployment) for attempt in build.attempts], left=(1, 4))
    if not deployment.together:
        yield from verdict_on_fit(compiled)
        yield from confidence(compiled)
        yield from (f"Note: {note}" for note in compiled.notes)


def _attempt_cells(attempt: Attempt, build: Build, deployment: Deployment) -> tuple[str, ...]:
    flags = " ".join(attempt.flags)
    if not (estimate := attempt.estimate):
        return "", flags, "", "", attempt.failure
    if estimate.fits is False:
        verdict = f"misses by {estimate.summary['misses_by_bytes']:,} bytes"
    else:
        verdict = "kept" if attempt is build.kept and deployment.fits else ""
    arena = f"arena {estimate.summary['tensor_arena_bytes']:,} bytes"
    return "", flags, duration(estimate.inference_time), arena, verdict
