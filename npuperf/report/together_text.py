"""Several models on one board, as text, CSV and JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from npuperf.backends.table import backend_of
from npuperf.explore.format_version import FORMAT_VERSION
from npuperf.explore.together import Together, joint_footprint
from npuperf.explore.together.memory import by_npu
from npuperf.report.figures import duration, size
from npuperf.report.plain import aligned, csv_text, printable
from npuperf.report.power import power_sentences
from npuperf.report.tables import as_document
from npuperf.report.verdict import need


def together_csv(together: Together) -> str:
    return csv_text(together.rows, list(together.rows[0]))


def together_document(together: Together) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "summary": dict(together.summary),
        "arenas": together.arenas,
        "limits": [asdict(limit) for limit in together.limits],
        "notes": list(together.notes),
        "models": [as_document(model.estimate) | {"summary": dict(model.row)} for model in together.models],
    }


def together_text(together: Together) -> str:
    notes = (f"Note: {note}" for note in together.notes)
    sections = (_table(together), notes, _memory(together), _time(together))
    blocks = ("\n".join(map(printable, lines)) for lines in sections)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(together: Together) -> Iterator[str]:
    config = together.config
    where = config.system.board or config.names.accelerator_config
    yield f"Together on {where} ({config.names.system_config}, {config.names.memory_mode})"
    footprints = [*(model.estimate.footprint for model in together.models), together.footprint]
    names = [*(model.estimate.network for model in together.models), "Together"]
    rows: list[tuple[str, ...]] = [("Model", "Arena", "Stored", "Time", "Rate", "NPU load", "CPU load", "Worst wait")]
    for name, row, footprint in zip(names, together.rows, footprints, strict=True):
        arena_bytes = footprint.tensor_arena_bytes or footprint.working_bytes.get(config.arena.area, 0)
        rate, wait = row.get("rate_per_second"), row["worst_wait_time"]
        rows.append(
            (
                name,
                size(arena_bytes),
                size(footprint.stored_bytes),
                duration(row["inference_time"]),
                f"{rate:g} Hz" if rate else "",
                *("" if row[load] is None else f"{row[load]:.1%}" for load in ("npu_load", "cpu_load")),
                "unbounded" if wait is None else duration(wait),
            )
        )
    yield from aligned(rows, left=(0,))
    npus = {model.estimate.network: model.estimate.config.names for model in together.models}
    if any(names.system_config != config.names.system_config for names in npus.values()):
        yield from (f"{name} runs on the {on.accelerator_config} ({on.system_config})." for name, on in npus.items())


def _memory(together: Together) -> Iterator[str]:
    estimates, config = [model.estimate for model in together.models], together.config
    yield from (f"{one.network} does not run: {one.reason}." for one in estimates if one.reason)
    if not together.limits:
        yield "Fit not checked: the config states no limit. Pass a board's --config, or --arena-cache-size."
    for limit in together.limits:
        against = f"{need(limit, config)} ({limit.key})"
        if limit.excess_bytes:
            yield f"They do not fit: {against}."
        else:
            yield f"{'There is room' if together.reason else 'Fits'}: {against}."
    if together.fits is False and config.system.board:
        yield "`npuperf boards --together` tries the board's other memories, and other boards."
    for estimate in estimates if together.fits else ():
        budget = estimate.config.mode.arena_cache_bytes
        # Where models keep their SRAM, the compiler shares it out among them, and the notes say what each gets.
        if budget != config.mode.arena_cache_bytes and not backend_of(config).keeps_sram:
            yield f"To leave room for the rest, compile {estimate.network} with --arena-cache-size {budget} (bytes)."
    separate, shared = (
        joint_footprint(estimates, config, arenas).working_bytes[config.arena.area] for arenas in ("separate", "shared")
    )
    if together.arenas == "shared":
        yield "The arena is shared: copy a model's outputs out before another runs."
    elif separate > shared:
        yield f"Each has its own arena. One that they share (--arenas shared) would save {size(separate - shared)}."


def _time(together: Together) -> Iterator[str]:
    summary = together.summary
    if summary["total_load"] is None:
        yield f"One inference of each takes {duration(together.inference_time)}. Give each a --rate for the load."
    elif summary["total_load"] > 1:
        yield f"The board cannot keep these rates: they need {summary['total_load']:.0%} of its time."
    else:
        has_several = len(by_npu([model.estimate for model in together.models])) > 1
        busy = "busier NPU works" if has_several else "board is busy"
        yield f"The {busy} for {summary['total_load']:.1%} of the time."
        for model in together.models:
            if model.is_late and model.rate_hz and model.worst_wait_time is not None:
                yield (
                    f"{model.estimate.network} can be late: it is due every {duration(1 / model.rate_hz)}, but may "
                    f"wait {duration(model.worst_wait_time)} and then takes {duration(model.estimate.inference_time)}."
                )
    percent = summary["expected_error_percent"]
    yield "Expected error: unknown." if percent is None else f"Expected error of these times: {percent:g}%."
    yield from power_sentences(summary, together.config, has_rate=summary["total_load"] is not None, of="one of each")
