"""`npuperf boards`."""

import sys
from itertools import groupby
from typing import Annotated, Literal

from typer import Exit, Option

from npuperf import api
from npuperf.cli.console import BAD_INPUT, REQUIREMENT_NOT_MET, fail, note
from npuperf.cli.gates import echo_limits
from npuperf.cli.hardware_options import Battery, HardwareOptions, OwnKernels, Reserves
from npuperf.cli.model_options import ModelOptions, Models, PrecisionOption
from npuperf.cli.together import TogetherOptions, all_networks
from npuperf.explore.boards.choice import Boards
from npuperf.explore.format_version import FORMAT_VERSION
from npuperf.explore.requirements import parse_requirement
from npuperf.report.boards_text import boards_text, notes_by_board
from npuperf.report.plain import csv_text, json_text


def boards(
    models: Models = None,
    *,
    files: Annotated[
        list[str] | None,
        Option("--config", metavar="FILE", help="Compare only these files' boards, yours or shipped; repeatable."),
    ] = None,
    reserves: Reserves = None,
    own_kernels: OwnKernels = None,
    battery: Battery = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a key on every board; repeatable.")
    ] = None,
    require: Annotated[
        list[str] | None, Option(help="Exit with 1 unless some board fits and meets this; repeatable.")
    ] = None,
    form: Annotated[Literal["text", "csv", "json"], Option("--format", help="What to print.")] = "text",
    details: Annotated[bool, Option("--details", help="Give every board's figures, flags and notes.")] = False,
    reading: ModelOptions,
    precision: PrecisionOption = "auto",
    sharing: TogetherOptions,
) -> None:
    """Which board? Place a model on each as well as it can be placed."""
    sharing.check()
    requirements = [parse_requirement(text, sharing.columns) for text in require or ()]
    echo_limits(requirements)
    loaded = all_networks(reading, models) if sharing.together else list(reading.each_network(models, lambda one: one))
    if not (graphs := list(filter(None, loaded))):
        raise Exit(BAD_INPUT)
    hardware = HardwareOptions(reserves=reserves, own_kernels=own_kernels, battery=battery, assignments=assignments)
    found = api.boards(
        graphs,
        files or (),
        settings=hardware.settings | sharing.settings,
        precision=precision,
        together=sharing.together,
        rates=sharing.rates_of(models),
        arenas=sharing.arenas or "separate",
        require=require or (),
    )
    sys.stdout.write(boards_text(found, details=details) if form == "text" else _data(found, form))

    is_met = True
    for network, group in groupby(found.results, lambda result: result.network):
        results = list(group)
        for remark in notes_by_board(results) if form != "text" else ():
            note(f"{network}: {remark}")
        if requirements and all(result.reason for result in results):
            fail(f"{network}: no board fits and meets {' and '.join(one.text for one in requirements)}")
            is_met = False
    if len(graphs) < len(loaded):
        raise Exit(BAD_INPUT)
    if not is_met:
        raise Exit(REQUIREMENT_NOT_MET)


def _data(found: Boards, form: str) -> str:
    empty = dict.fromkeys(found.columns)
    rows = [{**empty, **result.row} for result in found.results]
    if form == "csv":
        return csv_text(rows, list(empty))
    return json_text({"format_version": FORMAT_VERSION, "boards": rows})
