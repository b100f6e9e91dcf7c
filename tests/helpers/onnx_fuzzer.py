"""Damages our own ONNX models, then analyses and estimates them. Anything but a ModelError is a fault.

For a long run under a memory cap: python tests/helpers/onnx_fuzzer.py FIRST_SEED LAST_SEED
"""

import faulthandler
import random
import resource
import sys
import tempfile
import traceback
from pathlib import Path

import onnx
from conversion_cases import CASES

import npuperf

NUMBERS = (0, 1, 2, 3, -1, -2, 7, 255, 2**16, 2**31 - 1, 2**40, -(2**40))
MODELS = list(CASES.values())
KINDS = sorted({node.op_type for model in MODELS for node in model.graph.node})


def damaged(seed):
    draw = random.Random(seed)
    model = onnx.ModelProto()
    model.CopyFrom(draw.choice(MODELS))
    node = draw.choice(model.graph.node)
    lists = [node.input, node.output, *(a.ints for a in node.attribute), *(t.dims for t in model.graph.initializer)]
    target = draw.choice([items for items in lists if items])
    at = draw.randrange(len(target))
    match draw.randrange(7):
        case 0:
            del target[at]
        case 1:
            target[at] = draw.choice(["", "x", "w", "y"] if isinstance(target[at], str) else NUMBERS)
        case 2:
            node.op_type = draw.choice(KINDS)
        case 3:
            draw.choice(model.graph.input[0].type.tensor_type.shape.dim).dim_value = draw.choice(NUMBERS)
        case 4 if node.attribute:
            draw.choice(node.attribute).i = draw.choice(NUMBERS)
        case _:
            data = bytearray(model.SerializeToString())
            for _ in range(draw.randint(1, 3)):
                # The nodes are at the front, and the declared shapes at the back.
                data[draw.randrange(-70, min(len(data), 250))] = draw.randrange(draw.choice((12, 256)))
            return bytes(data)
    return model.SerializeToString()


def is_accepted(seed, folder, config):
    path = folder / "damaged.onnx"
    path.write_bytes(damaged(seed))
    try:
        graph = npuperf.load_model(path)
        npuperf.analyze(graph)
        npuperf.estimate(graph, config)
    except npuperf.ModelError:
        return False
    return True


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30,) * 2)
    faulthandler.enable()
    configs = [npuperf.load_config(name) for name in ("ethos-u55.ini", "ethos-u85.ini")]
    faults = 0
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(*map(int, sys.argv[1:])):
            print(number, end="\r", file=sys.stderr)
            faulthandler.dump_traceback_later(20, exit=True)
            try:
                is_accepted(number, Path(scratch), configs[number % 2])
            except Exception as error:
                faults += 1
                place = traceback.extract_tb(error.__traceback__)[-1]
                print(f"{place.filename}:{place.lineno} {error!r:.100} (seed {number})", flush=True)
    sys.exit(bool(faults))
