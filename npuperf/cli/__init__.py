"""The `npuperf` command: one small module a subcommand."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from npuperf.cli.console import BAD_INPUT, complain
from npuperf.cli.option_groups import with_groups_spread
from npuperf.errors import NpuperfError

# Each is a module of this package, with a function of the same name.
COMMANDS = ("estimate", "analyze", "sweep", "compare", "calibrate", "configs")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"npuperf {version('npuperf')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Will a network fit on an NPU, and how fast will it run?"""


def main() -> None:
    app = typer.Typer(callback=_root, no_args_is_help=True, pretty_exceptions_enable=False)
    # Only the command that was asked for is imported; help and completion need them all.
    for name in [name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS:
        app.command()(with_groups_spread(getattr(import_module(f"npuperf.cli.{name}"), name)))
    try:
        app(prog_name="npuperf")
    except NpuperfError as error:
        complain(error)
        sys.exit(BAD_INPUT)
