"""Compares `analyze` with onnx-tool: the time that each takes, and why their counts differ.

python benchmarks/analyze_vs_onnx_tool.py FOLDER [--dim NAME=N]... > reports/counts.md

Each model takes those of the dimensions that it has.
"""

import argparse
import contextlib
import io
import platform
import resource
import statistics
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from importlib.metadata import version
from math import prod
from pathlib import Path

import numpy as np
import onnx
import onnx_tool

import npuperf

REPEATS = 7
# Why onnx-tool's figure for a node is not its MACs.
CAUSES = {
    "other": "onnx-tool adds the weighted cost of operators that have no MACs, such as activations and pooling.",
    "constants": "onnx-tool counts work that only prepares constants, such as dequantising weights.",
    "bias": "onnx-tool counts a layer's bias adds as MACs: one for each output element.",
    "recurrent": "onnx-tool's figure for a recurrent layer adds the weighted cost of its biases and gates.",
    "missed": "onnx-tool gives nothing for a layer that has MACs, such as one inside a branch or loop.",
    "unexplained": "None of the above.",
}


def run_ours(path, dims):
    return npuperf.analyze(npuperf.load_model(path, dims=dims))


def run_theirs(path, inputs):
    with contextlib.redirect_stdout(io.StringIO()):
        graph = onnx_tool.Model(str(path)).graph
        graph.shape_infer(inputs)
        graph.profile()
    return graph


def children_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def command_seconds(path):
    """Each tool's own command, start-up included. None if one of them fails on the file alone."""
    commands = [
        [Path(sys.executable).with_name("npuperf"), "analyze", path],
        [sys.executable, "-m", "onnx_tool", "-i", path],
    ]
    jobs = [partial(subprocess.run, command, check=True, capture_output=True) for command in commands]
    try:
        return tuple(median_seconds(*jobs, clock=children_time))
    except subprocess.CalledProcessError:
        return None


def median_seconds(*jobs, clock=time.process_time):
    """The jobs take turns, so that a busy machine slows them alike."""
    times = [[] for _ in jobs]
    for _ in range(REPEATS):
        for job, taken in zip(jobs, times, strict=True):
            start = clock()
            job()
            taken.append(clock() - start)
    return map(statistics.median, times)


def differences(model, analysis, their_graph):
    """onnx-tool's count less ours, node by node, added up by cause."""
    ours = {row.name: row for row in analysis.operators}
    names = {node.output[0]: node.name or node.output[0] for node in model.graph.node}
    found = Counter()
    for node in their_graph.nodemap.values():
        row = ours.pop(names.get(node.output[0]), None)
        theirs, macs = int(node.macs[0]), (row and row.macs) or 0
        if not macs:
            cause = "other" if row else "constants"
        elif theirs - macs == prod(row.output_shape):
            cause = "bias"
        elif not theirs:
            cause = "missed"
        else:
            cause = "recurrent" if row.type in ("LSTM", "GRU", "RNN") else "unexplained"
        found[cause] += theirs - macs
    found["missed"] -= sum(row.macs or 0 for row in ours.values())
    return {cause: found[cause] for cause in CAUSES if found[cause]}


def compare(path, all_dims):
    model = onnx.load(path)
    declared = {info.name: info.type.tensor_type for info in model.graph.input}
    symbols = {axis.dim_param for kind in declared.values() for axis in kind.shape.dim}
    dims = {name: size for name, size in all_dims.items() if name in symbols}
    try:
        graph = npuperf.load_model(path, dims=dims)
    except npuperf.ModelError:
        return [path.stem, "needs --input-shape"], None
    analysis = npuperf.analyze(graph)
    inputs = {tensor.name: np.ones(tensor.shape, tensor.dtype.value) for tensor in graph.inputs}
    cells = [" ".join([path.stem, *(f"{name}={size}" for name, size in dims.items())]), f"{analysis.totals.macs:,}"]
    try:
        their_graph = run_theirs(path, inputs)
    except Exception as error:
        return [*cells, f"fails: {type(error).__name__}"], None
    ours, theirs = median_seconds(lambda: run_ours(path, dims), lambda: run_theirs(path, inputs))
    gaps = differences(model, analysis, their_graph)
    explanation = ", ".join(f"{cause} {gap:+,}" for cause, gap in gaps.items())
    timing = [f"{ours * 1e3:.1f}", f"{theirs * 1e3:.1f}", f"{ours / theirs:.2f}"]
    return [*cells, f"{int(their_graph.macs[0]):,}", explanation, *timing], ours / theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dim", action="append", default=[], metavar="NAME=N")
    options = parser.parse_args()
    dims = {name: int(size) for name, size in (text.split("=") for text in options.dim)}
    paths = sorted(options.folder.glob("*.onnx"))
    results = [compare(path, dims) for path in paths]
    ratios = [ratio for _, ratio in results if ratio]
    if not ratios:
        sys.exit(f"{options.folder} holds no .onnx model that both tools read")
    header = ["Model", "npuperf MACs", "onnx-tool MACs", "Difference by cause", "npuperf ms", "onnx-tool ms", "Ratio"]
    rows = [header, ["---"] * len(header), *(cells + [""] * (len(header) - len(cells)) for cells, _ in results)]
    print("# `analyze` against onnx-tool\n")
    print(
        f"Made by `benchmarks/analyze_vs_onnx_tool.py` with onnx-tool {version('onnx-tool')} and Python "
        f"{platform.python_version()} on {platform.machine()}.\nTimes are CPU time to load, infer shapes and count, "
        f"after imports: the median of {REPEATS} runs, taken in turns.\n"
    )
    print(
        f"npuperf takes {statistics.geometric_mean(ratios):.2f} times onnx-tool's time (geometric mean), and is the "
        f"faster on {sum(ratio <= 1 for ratio in ratios)} of the {len(ratios)} models that both read.\n"
    )
    commands = list(filter(None, map(command_seconds, paths)))
    ours, theirs = map(statistics.geometric_mean, zip(*commands, strict=True))
    print(
        f"As whole commands, on the {len(commands)} that both run with no flag, they take {ours:.2f} s and "
        f"{theirs:.2f} s of CPU time: {ours / theirs:.2f} times.\nMost of that is importing onnx.\n"
    )
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))
    print("\nThe differences are found node by node, and add up to onnx-tool's figure less npuperf's.\n")
    print("\n".join(f"- **{cause}**: {meaning}" for cause, meaning in CAUSES.items()))


if __name__ == "__main__":
    main()
