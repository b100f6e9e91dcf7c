"""The options that say how to read a model, which several commands share."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from npuperf.errors import NpuperfError
from npuperf.graph import Graph, Shape
from npuperf.ops import load_plugin
from npuperf.readers import read_model


def _load_plugins(paths: list[Path] | None) -> list[Path] | None:
    for path in paths or ():
        load_plugin(path)
    return paths


Dims = Annotated[
    list[str] | None, typer.Option("--dim", metavar="NAME=N", help="The size of a symbolic dimension. Repeatable.")
]
InputShapes = Annotated[
    list[str] | None,
    typer.Option("--input-shape", metavar="NAME=1x3x224x224", help="The whole shape of an input. Repeatable."),
]
# Parsing this option loads the files, so a command only has to declare it.
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE.py",
        callback=_load_plugins,
        help="A Python file that registers operators of your own. Repeatable.",
    ),
]

_SIZE = r"\s*0*[1-9][0-9]{0,17}\s*"


def load(path: str | Path, dims: Sequence[str] | None, input_shapes: Sequence[str] | None) -> Graph:
    sizes = _assignments(dims, "--dim", _SIZE, "batch=4")
    shapes = _assignments(input_shapes, "--input-shape", rf"{_SIZE}([xX,]{_SIZE})*", "image=1x3x224x224")
    return read_model(path, dims={name: size for name, (size,) in sizes.items()}, input_shapes=shapes)


def _assignments(texts: Sequence[str] | None, flag: str, pattern: str, example: str) -> dict[str, Shape]:
    found: dict[str, Shape] = {}
    for text in texts or ():
        name, _, value = text.rpartition("=")
        if not name or not re.fullmatch(pattern, value):
            raise NpuperfError(f"{flag} {text} needs a name and whole sizes of 1 or more, as in {flag} {example}")
        sizes = tuple(map(int, re.findall("[0-9]+", value)))
        if found.setdefault(name, sizes) != sizes:
            raise NpuperfError(f"{flag} gives '{name}' two different values: keep one")
    return found
