"""A program that takes Vela's command line, and hands out files that a test has assembled."""

import json
import sys
from dataclasses import replace

from assembler import CACHE, CONSTANT_BYTES, CONSTANTS, Assembler, Map, Memories, tensor_for, write_compiled

from npuperf.graph import Operator

_PROGRAM = """\
import argparse, json, os, pathlib, sys

here = pathlib.Path(__file__).parent
with open(here / "calls", "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
parser = argparse.ArgumentParser()
for name in ("model", "--output-dir", "--config", "--optimise", "--arena-cache-size"):
    parser.add_argument(name)
given, _ = parser.parse_known_args()
assert pathlib.Path(given.model).read_bytes()[4:8] == b"TFL3" and "[Memory_Mode." in open(given.config).read()
answers = json.loads((here / "answers").read_text())
budgets = [int(key) for key in answers if key != "Size" and int(key) <= int(given.arena_cache_size or 2**32)]
target = pathlib.Path(given.output_dir, pathlib.Path(given.model).stem + "_vela.tflite")
target.with_name("summary.csv").touch()
exec(answers["Size" if given.optimise == "Size" else str(max(budgets))])
"""


def compiled_file(path, arena_bytes, slowness, npu="u55-64", cache_bytes=0, then=None):
    """It runs one convolution `slowness` times. `then` is the kind of an operator that follows on the CPU."""
    image, result, code = Map(0, (8, 8, 4)), Map(256, (8, 8, 16)), Assembler(npu)
    if cache_bytes:
        code.dma((CONSTANTS, 0), (CACHE, 0), 512)
    for _ in range(slowness):
        code.conv(image, result, (CONSTANTS, 0, 512), kernel=3, pad=1)
    first, last = tensor_for("image", image), tensor_for("result", result)
    operators = [Memories(CONSTANT_BYTES, arena_bytes, cache_bytes).run(code.payload(), [first], [last])]
    if then:
        operators.append(Operator(then, (last,), (replace(last, name="end", arena_offset=1280),)))
    return write_compiled(path, operators, [first], operators[-1].outputs)


class StandIn:
    """`answers` are by "Size", or by the least budget for which `Performance` gives them.

    Each is the arguments of `compiled_file`, or a line of Python to run in place of writing `target`.
    """

    def __init__(self, folder, answers):
        folder.mkdir(exist_ok=True)
        self.folder, self.path, lines = folder, folder / "vela", {}
        for key, answer in answers.items():
            if not isinstance(answer, str):
                compiled_file(folder / f"{key}.tflite", *answer)
                answer = f"target.write_bytes((here / '{key}.tflite').read_bytes())"
            lines[key] = answer
        (folder / "answers").write_text(json.dumps(lines))
        (folder / "calls").write_text("")
        self.path.write_text(f"#!{sys.executable} -S\n{_PROGRAM}")
        self.path.chmod(0o755)

    def file(self, key):
        return (self.folder / f"{key}.tflite").read_bytes()

    @property
    def calls(self):
        return list(map(json.loads, (self.folder / "calls").read_text().splitlines()))
