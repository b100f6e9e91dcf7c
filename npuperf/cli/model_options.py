"""The options that say how models are taken, and the names that they go by."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from npuperf.rewrites import Precision

PrecisionOption = Annotated[
    Precision, Option("--precision", help="What a float model is quantised to; as-is leaves it on the CPU.")
]
CpuOnly = Annotated[bool, Option("--cpu-only", help="Estimate the network without the NPU.")]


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
