"""The `npuperf` command: one small module a subcommand."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from npuperf.cli.console import BAD_INPUT, complain
from npuperf.cli.help import Command, Group
from npuperf.cli.option_groups import with_groups_spread
from npuperf.cli.streams import guarded_streams
from npuperf.cli.vela_flags import print_version, without_vela_flags
from npuperf.errors import NpuperfError

# Each is a module of this package, with a function of the same name.
COMMANDS = ("estimate", "boards", "deploy", "analyze", "sweep", "compare", "calibrate", "configs")
_OWN_FLAGS = ("--help", "--version", "--install-completion", "--show-completion")


def _print_version(asked: bool) -> None:
    if asked:
        print_version()
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Will a network fit on an NPU, and how fast will it run?"""


def _arguments() -> list[str]:
    """Vela's command line has no subcommand: it starts with a model or a flag, and stands for `estimate`."""
    given = sys.argv[1:]
    is_vela_line = given and given[0] not in _OWN_FLAGS and (given[0].startswith("--") or Path(given[0]).suffix)
    return ["estimate", *given] if is_vela_line else given


def build_app() -> typer.Typer:
    app = typer.Typer(callback=_root, cls=Group, no_args_is_help=True, pretty_exceptions_enable=False)
    # Only the command that was asked for is imported; help and completion need them all.
    for name in [name for name in _arguments()[:1] if name in COMMANDS] or COMMANDS:
        app.command(cls=Command)(with_groups_spread(getattr(import_module(f"npuperf.cli.{name}"), name)))
    return app


def run_app(app: typer.Typer) -> None:
    with guarded_streams():
        try:
            arguments = _arguments()
            if arguments[:1] == ["estimate"]:
                arguments[1:] = without_vela_flags(arguments[1:])
            app(arguments, prog_name="npuperf")
        except (NpuperfError, OSError) as error:
            complain(error)
            sys.exit(BAD_INPUT)
        except MemoryError:
            complain(NpuperfError("there is not enough memory for this. Free some, or try a part of the network"))
            sys.exit(BAD_INPUT)


def main() -> None:
    run_app(build_app())
