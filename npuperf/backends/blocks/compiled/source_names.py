"""Finds the source layer of each decoded pass in what Vela's debug database lists."""

from collections.abc import Mapping
from itertools import accumulate

from npuperf.backends.blocks.commands import Kernel
from npuperf.backends.blocks.decoding import CommandStream
from npuperf.errors import ModelError
from npuperf.graph.compiled import SourceLayer, SourceLayers

# The command that starts a kernel is one word, and the database has the offset of that word.
_START_BYTES = 4


def source_names(stream: CommandStream, database: SourceLayers) -> dict[int, str]:
    """By pass index. A pass that DMA alone carries out is not listed."""
    ends = accumulate(issue.command_bytes for issue in stream.issues)
    kernels = {
        end - _START_BYTES: (issue.pass_index, issue.command)
        for end, issue in zip(ends, stream.issues, strict=True)
        if isinstance(issue.command, Kernel)
    }
    if not kernels:
        return {}
    listed = next((listed for listed in database.streams if _describes(listed, kernels)), None)
    if listed is None:
        raise ModelError(
            f"{database.path} is the debug database of another file: it lists other commands. "
            "Compile the model again with --enable-debug-db, and use the two files of that run"
        )
    # Of a series of copies that make one transpose, only the last is listed. A chain is named for its first kernel.
    names, name = {}, ""
    for offset, (index, _) in reversed(kernels.items()):
        names[index] = name = listed[offset].name if offset in listed else name
    return names


def _describes(listed: Mapping[int, SourceLayer], kernels: Mapping[int, tuple[int, Kernel]]) -> bool:
    """The same layers at another size can have their commands at the same offsets, so sizes are checked too."""
    if not listed.keys() <= kernels.keys() or max(listed) != max(kernels):
        return False
    weighted = {offset: kernel for offset, (_, kernel) in kernels.items() if kernel.weights}
    written: dict[SourceLayer, int] = {}
    for offset, kernel in weighted.items():
        if offset not in listed:
            return False
        written[listed[offset]] = written.get(listed[offset], 0) + kernel.work.ofm.elements
    return all(layer.output_elements in (None, elements) for layer, elements in written.items())
