"""Mutates configs, and estimates with whatever still loads.

For a long run: python tests/helpers/ini_fuzzer.py FIRST LAST
"""

import random
import resource
import sys
import tempfile
import time
import warnings
from math import isfinite
from pathlib import Path

from builders import Net

import npuperf
from npuperf.hardware.dump import resolved_ini
from npuperf.report.text import summary_text

STARTS = ("ethos-u55.ini", "ethos-u65.ini", "ethos-u85.ini", "systolic.ini", "nvdla.ini")
NUMBERS = ("0", "1", "2", "3", "7", "0.5", "1e-9", "1000", "65537", "16777216", "4GiB", "1e9")
ODDITIES = (
    "",
    "-1",
    "nan",
    "inf",
    "1e999",
    "1,5",
    "none",
    "true",
    "Dram",
    "Axi1",
    "1x1x1",
    "3x5x7",
    "0x0",
    "%(x)s",
    "\0",
)
EXTRA_KEYS = ("macs", "array_rows", "array_columns", "cores", "inherit", "Sram_capacity", "arena_cache_size")
SLOWEST_SECONDS = 10


def network():
    net = Net((1, 12, 12, 8))
    x = net.conv(net.input, 24, 3)
    x = net.pool(net.add(x, net.depthwise(x)))
    net.op("SOFTMAX", [net.dense(x, 10)], beta=1.0)
    return net.graph()


def mutated(draw):
    text = resolved_ini(npuperf.load_config(draw.choice(STARTS)))
    lines = [line for line in text.splitlines() if line and not line.startswith(";")]
    for _ in range(draw.choice((1, 1, 2, 4))):
        at = draw.randrange(len(lines))
        line, cut = lines[at], draw.randrange(len(lines[at]) + 1)
        key = line.partition("=")[0]
        changes = (
            *[[f"{key}={draw.choice(NUMBERS)}"]] * 8,
            *[[f"{key}={draw.choice(ODDITIES)}"]] * 2,
            [line, f"{draw.choice(EXTRA_KEYS)}={draw.choice(NUMBERS)}"],
            [line, f"inherit={draw.choice([one for one in lines if one.startswith('[')]).strip('[]')}"],
            [line, draw.choice(lines)],
            [line[:cut] + chr(draw.randrange(0x250)) + line[cut + 1 :]],
            [line[:cut]],
            [],
        )
        lines[at : at + 1] = draw.choice(changes)
    return "\n".join(lines)


def survives(seed, folder, graph):
    """Whether the file gave an estimate. Anything but that or a one-line error raises."""
    (path := Path(folder, "mutant.ini")).write_text(mutated(random.Random(seed)), encoding="utf-8")
    try:
        with warnings.catch_warnings(action="error"):
            result = npuperf.estimate(graph, path)
            summary_text(result, npuperf.advise(result, full=False))
    except npuperf.NpuperfError as error:
        assert "\n" not in str(error)
        return False
    assert isfinite(result.inference_time) and result.inference_time >= 0
    return True


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    graph, estimated = network(), 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(*map(int, sys.argv[1:3])):
            start = time.perf_counter()
            try:
                estimated += survives(seed, folder, graph)
            except Exception as error:
                print(seed, repr(error), flush=True)
            if time.perf_counter() - start > SLOWEST_SECONDS:
                print(seed, "is slow", flush=True)
    print(f"{estimated} gave an estimate")
