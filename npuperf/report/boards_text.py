"""The table of boards."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from npuperf.explore.boards.choice import BoardResult, Boards, Result, placement_of
from npuperf.explore.together import Together
from npuperf.hardware import Area, Config
from npuperf.report.advice_text import flags
from npuperf.report.figures import duration, figure
from npuperf.report.plain import aligned, printable

_HEADER = ("Board", "Fits", "Memories", "SRAM KiB", "Flash KiB", "Time", "Per second", "Energy", "CPU", "Error")
_LEGEND = """\
SRAM is what the model needs of what is free. Flash is the stored model, which runs from the last of the memories.
CPU is the share of the time in operators that fall back. Energy is first-order. Error is what nine in ten runs on that
board stayed within, each left out of the fit; plus the share of this model's time that no measurement covers."""


def boards_text(boards: Boards) -> str:
    tables = (
        "\n".join(_one_network(network, list(results)))
        for network, results in groupby(boards.results, lambda result: result.network)
    )
    return "\n\n".join([*tables, _LEGEND]) + "\n"


def _one_network(network: str, results: Sequence[BoardResult]) -> Iterator[str]:
    yield printable(f"Boards for {network}")
    has_load = any(result.row.get("total_load") for result in results)
    rows = [(*_HEADER, "Load"), *map(_cells, results)]
    yield from aligned([row if has_load else row[:-1] for row in rows], left=(0, 1, 2, 9))
    if failures := [("", result.board, result.reason) for result in results if result.reason]:
        yield "\nWhy not:"
        yield from aligned(failures, left=(1, 2))
    if details := [("", one.board, _flags(one.file, one.estimate.config)) for one in results if one.estimate]:
        yield "\nFor the details, add to `npuperf estimate`; for an Ethos-U's firmware, to `npuperf deploy`:"
        yield from aligned(details, left=(1, 2))
    if notes := notes_by_board(results):
        yield ""
        yield from (printable(f"Note: {note}") for note in notes)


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


def _cells(result: BoardResult) -> tuple[str, ...]:
    if result.estimate is None:
        return (result.board, "no", *[""] * (len(_HEADER) - 1))
    row, placement = result.estimate.summary, placement_of(result.estimate)
    needed, free, runs = placement["sram_needed_bytes"], placement["sram_free_bytes"], placement["validated_runs"]
    load = result.estimate.summary["total_load"] if isinstance(result.estimate, Together) else None
    if (percent := row["expected_error_percent"]) is None:
        sureness = "not checked"
    else:
        sureness = f"{percent:g}%" + (f", {runs} runs" if runs else "")
    return (
        result.board,
        _answer(result, result.estimate),
        _memories(result.estimate),
        "" if needed is None or free is None else f"{needed / 1024:,.0f} of {free / 1024:,.0f}",
        f"{placement['flash_needed_bytes'] / 1024:,.0f}",
        duration(row["inference_time"]),
        f"{row['inferences_per_second']:,.1f}",
        f"{row['energy'] * 1000:,.3f} mJ",
        f"{placement['cpu_share']:.0%}",
        sureness,
        f"{load:.0%}" if load else "",
    )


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


def _flags(file: str, config: Config) -> str:
    sections = {"config": file, "system_config": config.names.system_config, "memory_mode": config.names.memory_mode}
    reserves = (
        f"--reserve {area.lower()}={memory.reserved_bytes}"
        for area, memory in config.memories.items()
        if f"{area}_reserved" in config.source.overrides
    )
    return " ".join([flags(sections), *reserves])
