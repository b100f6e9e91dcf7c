"""The table of boards."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import fill

from npuperf.explore.boards.choice import BoardResult, Boards, Result, placement_of
from npuperf.explore.together import Together
from npuperf.hardware import Area
from npuperf.report.advice_text import flags
from npuperf.report.figures import duration, figure
from npuperf.report.plain import aligned, printable

_WIDTH = 120
_LEGEND = (
    "Place is by time. Boards whose error ranges overlap share their places, and one with no range has none. SRAM is "
    "what the model needs of what is free. It runs from the last of the memories. CPU is the CPU's share of the time. "
    "Energy is shown only where it was measured{}."
)
_DETAILS = ("Flash KiB", "Per second")
_TEXT_COLUMNS = ("Place", "Board", "Fits", "Memories")


def boards_text(boards: Boards, *, details: bool = False) -> str:
    tables = (
        "\n".join(_one_network(network, list(results), details))
        for network, results in groupby(boards.results, lambda result: result.network)
    )
    return "\n\n".join([*tables, _legend(boards.results)]) + "\n"


def _legend(results: Sequence[BoardResult]) -> str:
    meters = dict.fromkeys(
        one.estimate.config.power.power_measured_at
        for one in results
        if one.estimate and not one.reason and one.estimate.summary["energy"]
    )
    return fill(printable(_LEGEND.format(f": {'; '.join(filter(None, meters))}" if any(meters) else "")), _WIDTH)


def _one_network(network: str, results: Sequence[BoardResult], details: bool) -> Iterator[str]:
    yield printable(f"Boards for {network}")
    will_do = [one for one in results if not one.reason]
    if rows := [_cells(one, one.estimate) for one in (results if details else will_do) if one.estimate]:
        header = [name for name in rows[0] if any(row[name] for row in rows) and (details or name not in _DETAILS)]
        left = tuple(at for at, name in enumerate(header) if name in _TEXT_COLUMNS)
        yield from aligned([header, *([row[name] for name in header] for row in rows)], left=left)
    if failures := [("", result.board, result.reason) for result in results if result.reason]:
        yield "\nWhy not:"
        yield from (line if details else _cut(line) for line in aligned(failures, left=(1, 2)))
    shown = results if details else (will_do or results)[:1]
    if commands := [("", one.board, _flags(one.file, one.estimate)) for one in shown if one.estimate]:
        yield "\nAdd to `npuperf estimate`, or to `npuperf deploy` for an Ethos-U" + (
            ":" if details else " (--details lists every board):"
        )
        yield from aligned(commands, left=(1, 2))
    yield from (printable(f"Note: {note}") for note in notes_by_board(results if details else shown))


def _cut(line: str) -> str:
    return line if len(line) <= _WIDTH else line[: _WIDTH - 3] + "..."


def notes_by_board(results: Sequence[BoardResult]) -> list[str]:
    """Each note on the model once, with the boards that it concerns unless that is all that will do."""
    boards: dict[str, list[str]] = {}
    noted = [result for result in results if not result.reason] or results
    estimates = {result.board: result.estimate for result in noted if result.estimate}
    for board, estimate in estimates.items():
        for note in estimate.notes:
            # A shipped config's own remarks would bury those on the model; `estimate` prints them.
            if note not in estimate.config.notes:
                boards.setdefault(note, []).append(board)
    return [note if len(names) == len(estimates) else f"{'; '.join(names)}: {note}" for note, names in boards.items()]


def _cells(result: BoardResult, estimate: Result) -> dict[str, str]:
    """A column that is empty for every board is left out."""
    row, placement = estimate.summary, placement_of(estimate)
    needed, free = placement["sram_needed_bytes"], placement["sram_free_bytes"]
    is_together = isinstance(estimate, Together)
    has_rate = row.get("total_load") if is_together else estimate.config.power.rate_hz
    return {
        "Place": "-".join(map(str, dict.fromkeys(result.places))) if result.places else "",
        "Board": result.board,
        "Fits": _answer(result, estimate),
        "Memories": _memories(estimate),
        "SRAM KiB": "" if needed is None or free is None else f"{needed / 1024:,.0f} of {free / 1024:,.0f}",
        "Flash KiB": f"{placement['flash_needed_bytes'] / 1024:,.0f}",
        "Time": duration(row["inference_time"]),
        "Error": "unknown" if (percent := row["expected_error_percent"]) is None else f"{percent:g}%",
        "Per second": "" if is_together or has_rate else f"{row['inferences_per_second']:,.1f}",
        "Load": f"{row['duty_cycle']:.1%}" if has_rate else "",
        "CPU": f"{placement['cpu_share']:.0%}" if estimate.config.has_npu else "no NPU",
        "Energy": figure("energy", row["energy"]) if row["energy"] else "",
        "Battery": figure("battery_life", row["battery_life"]) if row["battery_life"] else "",
    }


def _answer(result: BoardResult, estimate: Result) -> str:
    if result.runs is False:
        return "no"
    if result.fits is None:
        return "not checked"
    answer = [figure("fits", result.fits)]
    if any(limit.is_close for limit in estimate.limits):
        answer.append("narrowly")
    if result.fits and result.runs is None:
        answer.append("if it runs")
    return ", ".join(answer)


def _memories(estimate: Result) -> str:
    """Those that hold feature maps, nearest first, and then the one that holds the model."""
    config, working = estimate.config, estimate.footprint.working_bytes
    areas = [area for area in (Area.SRAM, Area.L2, config.arena.memory) if working.get(area)]
    return " + ".join(dict.fromkeys(map(config.part, (*areas, config.constants.memory))))


def _flags(file: str, result: Result) -> str:
    config, models = result.config, result.models if isinstance(result, Together) else ()
    sections = {"config": file, "system_config": config.names.system_config, "memory_mode": config.names.memory_mode}
    reserves = (
        f"--reserve {area.lower()}={memory.reserved_bytes}"
        for area, memory in config.memories.items()
        if f"{area}_reserved" in config.source.overrides
    )
    npus = [f"--npu={one.estimate.network}={one.estimate.config.names.accelerator_config}" for one in models]
    return " ".join([flags(sections), *reserves, *map(shlex.quote, npus if config.system.other_npus else ())])
