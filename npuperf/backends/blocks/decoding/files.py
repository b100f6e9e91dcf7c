"""The command streams of a compiled file, for tools that look at the commands themselves."""

from pathlib import Path

from npuperf.backends.blocks.decoding.stream import CommandStream, decode
from npuperf.graph.compiled import npu_runs, operands_of
from npuperf.readers import read_model


def streams_of(path: Path | str) -> list[CommandStream]:
    """One for each run of the NPU, in the order of the file."""
    return [decode(operands_of(run).payload) for run in npu_runs(read_model(path))]
