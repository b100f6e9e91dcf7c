"""The options that say how models are taken, and the names that they go by."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from npuperf.cli import shapes
from npuperf.cli.attribution import naming
from npuperf.cli.console import complain
from npuperf.errors import ModelError
from npuperf.graph import Graph
from npuperf.readers.example import example_network
from npuperf.rewrites import Precision

T = TypeVar("T")

Models = Annotated[
    list[Path] | None, Argument(metavar="[MODEL]...", help=".tflite or .onnx files. Default: a built-in example.")
]
PrecisionOption = Annotated[
    Precision, Option("--precision", help="What a float model is quantised to; as-is leaves it on the CPU.")
]
CpuOnly = Annotated[bool, Option("--cpu-only", help="Estimate the network without the NPU.")]


def each_network(
    paths: Sequence[Path], dims: Sequence[str] | None, input_shapes: Sequence[str] | None, use: Callable[[Graph], T]
) -> Iterator[T | None]:
    """What `use` makes of each model, or of the example if there is none. A bad model is reported, and gives None."""
    if not paths:
        yield use(replace(example_network(), notes=("no model was named, so this is the built-in example network",)))
    for path, name in network_names(paths).items():
        try:
            with naming(path):
                result = use(replace(shapes.load(path, dims, input_shapes), name=name))
        except ModelError as error:
            complain(error)
            yield None
        else:
            yield result


def network_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Each file's stem, lengthened by its extension or its folders where two files share one."""
    distinct = list({path.absolute(): path for path in paths}.values())
    names = {path: path.stem for path in distinct}
    for depth in range(max((len(path.absolute().parts) for path in distinct), default=0)):
        counts = Counter(name.casefold() for name in names.values())
        for path in (path for path in distinct if counts[names[path].casefold()] > 1):
            formats = {other.suffix for other in distinct if other.stem == path.stem}
            folders = path.absolute().parts[1:-1][-depth:] if depth else ()
            names[path] = "_".join((*folders, path.stem, *[path.suffix[1:]] * (len(formats) > 1)))
    return names
