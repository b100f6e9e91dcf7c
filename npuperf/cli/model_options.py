"""The options that say how models are read, and the names that they go by."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

from typer import Argument, Option

from npuperf.cli.console import complain
from npuperf.errors import ModelError, NpuperfError
from npuperf.graph import Graph, Shape
from npuperf.graph.cutting import ended_at
from npuperf.graph.what_if import WhatIf
from npuperf.ops import load_plugin
from npuperf.readers import read_model
from npuperf.readers.binding import Binding
from npuperf.readers.example import example_network
from npuperf.rewrites import Precision

T = TypeVar("T")

_what_if = partial(Option, rich_help_panel="What if")
_SIZE = r"\s*0*[1-9][0-9]{0,17}\s*"


def _load_plugins(paths: list[Path] | None) -> list[Path] | None:
    for path in paths or ():
        load_plugin(path)
    return paths


Models = Annotated[
    list[Path] | None,
    Argument(
        metavar="MODEL", help=".tflite, .onnx, .pt2, .pte or .tosa files, or C arrays. Default: a built-in example."
    ),
]
PrecisionOption = Annotated[
    Precision,
    Option("--precision", help="What the model runs in. auto: a float model in int8, unless the NPU runs floats."),
]
CpuOnly = Annotated[bool, Option("--cpu-only", help="Estimate the network without the NPU.")]
Outputs = Annotated[
    list[str] | None, Option("--outputs", metavar="NAME,...", help="End the model at these tensors or layers.")
]
# Parsing this option loads the files, so a command only has to declare it.
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE.py", callback=_load_plugins, help="A file of your own operators; repeatable."),
]


class ModelOptions(NamedTuple):
    dims: Annotated[
        list[str] | None, Option("--dim", metavar="NAME=N", help="The size of a symbolic dimension; repeatable.")
    ] = None
    input_shapes: Annotated[
        list[str] | None,
        Option("--input-shape", metavar="NAME=1x3x224x224", help="The whole shape of an input; repeatable."),
    ] = None
    plugins: Plugins = None
    signature: Annotated[
        str | None, Option(metavar="NAME", help="Which signature of a .tflite file. Default: serving_default.")
    ] = None
    outputs: Outputs = None
    debug_db: Annotated[
        Path | None, Option(metavar="FILE", help="Vela's debug database, which names a compiled file's passes.")
    ] = None
    batch: Annotated[int | None, _what_if(metavar="N", help="Estimate a batch of this many inputs.")] = None
    weight_bits: Annotated[int | None, _what_if(metavar="N", help="Take the weights to have this many bits.")] = None
    sparsity: Annotated[str | None, _what_if(metavar="2:4|SHARE", help="Take the weights to be pruned so.")] = None

    @property
    def what_if(self) -> WhatIf:
        return WhatIf.of(batch=self.batch, weight_bits=self.weight_bits, sparsity=self.sparsity)

    @property
    def binding(self) -> Binding:
        sizes = _assignments(self.dims, "--dim", _SIZE, "batch=4")
        shapes = _assignments(self.input_shapes, "--input-shape", rf"{_SIZE}([xX,]{_SIZE})*", "image=1x3x224x224")
        return Binding({name: size for name, (size,) in sizes.items()}, shapes, self.signature, self.outputs or ())

    def load(self, path: Path, name: str | None = None) -> Graph:
        graph = read_model(path, **self.binding._asdict(), debug_db=self.debug_db)
        return replace(graph, name=name or graph.name, what_if=self.what_if)

    def each_network(self, paths: Sequence[Path] | None, use: Callable[[Graph], T]) -> Iterator[T | None]:
        """What `use` makes of each model, or of the example if there is none. A bad one is reported, and gives None."""
        if not paths:
            note = "no model was named, so this is the built-in example network"
            if self.debug_db:
                raise NpuperfError("--debug-db needs the compiled file that it was written with: name that too")
            yield use(ended_at(replace(example_network(), notes=(note,), what_if=self.what_if), self.outputs or ()))
        for path, name in network_names(paths or ()).items():
            try:
                with naming(path):
                    result = use(self.load(path, name))
            except ModelError as error:
                complain(error)
                yield None
            else:
                yield result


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


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Says which of several models an error is about."""
    try:
        yield
    except ModelError as error:
        if str(path) in str(error):
            raise
        raise ModelError(f"{path}: {error}") from None


def network_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Each file's stem, lengthened by its extension or its folders where two files share one."""
    distinct = list({path.absolute(): path for path in paths}.values())
    names = {path: path.stem for path in distinct}
    for depth in range(max((len(path.absolute().parts) for path in distinct), default=0)):
        counts = Counter(name.casefold() for name in names.values())
        for path in (path for path in distinct if counts[names[path].casefold()] > 1):
            formats = {other.suffix for other in distinct if other.stem == path.stem}
            folders = path.absolute().parts[1:-1][-depth:] if depth else ()
            extension = [path.suffix[1:]] if len(formats) > 1 else []
            names[path] = "_".join((*folders, path.stem, *extension))
    return names
