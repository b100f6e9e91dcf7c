"""Vela 5.2.0's flags that are not options of ours. Each is honoured, noted or refused; docs/vela.md lists them."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from npuperf.cli.console import note
from npuperf.errors import NpuperfError


class Honoured(NamedTuple):
    """Stands for these arguments of ours."""

    arguments: str


class Noted(NamedTuple):
    reason: str


class Refused(NamedTuple):
    reason: str


class Answered(NamedTuple):
    """Does a job of its own with the flag's value, in place of an estimate."""

    action: Callable[[str], None]


def print_version(_: str = "") -> None:
    from importlib.metadata import version

    print(f"npuperf {version('npuperf')}")


def _list_files(_: str) -> None:
    from npuperf.report.catalogue import catalogue_text

    print(catalogue_text())


def _list_sections(file: str) -> None:
    from npuperf.hardware.resolve import document_of
    from npuperf.report.plain import printable

    for section in document_of(file).sections.values():
        if section.name:
            print(printable(section.header))


def _write_supported_operators(_: str) -> None:
    from npuperf.backends.support import support_table
    from npuperf.report.files import write_files

    write_files({Path("SUPPORTED_OPS.md"): support_table()})
    note("wrote SUPPORTED_OPS.md")


_INTERNALS = Noted("it prints Vela's own workings")
_NO_EFFECT = Noted("it does not change what Vela 5.2.0 compiles")
_NOT_COMPILED = Noted("no compiled file is written")
_COMPILE_FIRST = "Compile with it, and estimate the compiled file"
_DEBUG_OUTPUT = """
    graph quantization packing tensor-purpose tensor-format high-level-command-stream register-command-stream
    operators weights progress
"""

Treatment = Honoured | Noted | Refused | Answered
SWITCHES: Mapping[str, Treatment] = {
    "--version": Answered(print_version),
    "--list-config-files": Answered(_list_files),
    "--supported-ops-report": Answered(_write_supported_operators),
    "--verbose-all": Honoured("--verbose-performance --show-cpu-operations"),
    "--disable-chaining": Honoured("--set chained_operators=0"),
    "--disable-fwd": Honoured("--set fast_weight_format=false"),
    "--disable-cascading": Honoured("--set cascading=false"),
    "--disable-buffering": Honoured("--set weight_buffering=false"),
    "--disable-ifm-reuse": Honoured("--set in_place=false"),
    "--verbose-cycle-estimate": Noted("cycles are always reported"),
    "--verbose-config": Noted("`npuperf configs` with the same hardware options prints every key"),
    "--verbose-schedule": Noted("the per-pass CSV holds the schedule"),
    "--verbose-allocation": Noted("--format json lists the allocations"),
    **dict.fromkeys((f"--verbose-{topic}" for topic in _DEBUG_OUTPUT.split()), _INTERNALS),
    "--show-subgraph-io-summary": _INTERNALS,
    "--timing": _INTERNALS,
    "--enable-debug-db": _NOT_COMPILED,
    "--debug-force-regor": _NO_EFFECT,
    "--force-symmetric-int-weights": Noted("the zero points of weights are taken as the file has them"),
    "--api-version": Refused("there is no such API here. Pass --version"),
    "--separate-io-regions": Refused(f"inputs and outputs are planned inside the arena. {_COMPILE_FIRST}"),
    "--debug-force-legacy-core": Refused(f"Vela's older core plans differently. {_COMPILE_FIRST}"),
}
WITH_VALUES: Mapping[str, Treatment] = {
    "--list-configs": Answered(_list_sections),
    "--output-format": _NOT_COMPILED,
    "--cop-format": Noted("it changes only the header of the command stream"),
    "--max-block-dependency": _NO_EFFECT,
    "--hillclimb-max-iterations": _NO_EFFECT,
    "--recursion-limit": _NO_EFFECT,
    "--experimental-softmax-int16-neg-exp-range": Noted("it changes the values in a table, and not its size"),
}


def _separated(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """These flags with their values, and the other arguments."""
    import argparse

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise NpuperfError(message)

    parser = Parser(add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    for flag in SWITCHES:
        parser.add_argument(flag, dest=flag, action="store_const", const="")
    for flag in WITH_VALUES:
        parser.add_argument(flag, dest=flag)
    given, others = parser.parse_known_args(arguments)
    return vars(given), others


def without_vela_flags(arguments: Sequence[str]) -> list[str]:
    """The arguments of `estimate`, with each of these flags dealt with."""
    treatments = {**SWITCHES, **WITH_VALUES}
    if treatments.keys().isdisjoint(argument.partition("=")[0] for argument in arguments):
        return list(arguments)
    given, others = _separated(arguments)
    ours: list[str] = []
    for flag, value in given.items():
        match treatments[flag]:
            case Honoured(stand_in):
                ours += stand_in.split()
            case Noted(reason):
                note(f"{flag} changes nothing here: {reason}")
            case Refused(reason):
                raise NpuperfError(f"{flag} is not supported: {reason}")
            case Answered(action):
                action(value)
                sys.exit()
    return ours + others
