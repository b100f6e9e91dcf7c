"""The `npuperf` command: one small module a subcommand."""

import sys

import typer

from npuperf.cli.console import BAD_INPUT, complain
from npuperf.errors import NpuperfError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


def main() -> None:
    try:
        app(prog_name="npuperf")
    except NpuperfError as error:
        complain(error)
        sys.exit(BAD_INPUT)
