"""The `npuperf` command: one small module a subcommand."""

import sys
from typing import Annotated

import typer

from npuperf.cli import analyze, compare, configs, estimate
from npuperf.cli.console import BAD_INPUT, complain
from npuperf.errors import NpuperfError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(estimate.estimate)
app.command()(analyze.analyze)
app.command()(compare.compare)
app.command()(configs.configs)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"npuperf {version('npuperf')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Will a network fit on an NPU, and how fast will it run?"""


def main() -> None:
    try:
        app(prog_name="npuperf")
    except NpuperfError as error:
        complain(error)
        sys.exit(BAD_INPUT)
