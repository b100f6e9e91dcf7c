"""Damages generated TFLite files, and reports any failure that is not a clear error.

A long run: python tests/helpers/tflite_fuzzer.py FIRST_SEED ROUNDS
"""

import random
import resource
import signal
import struct
import sys
import tempfile
import traceback
import warnings
from dataclasses import replace
from pathlib import Path

from builders import Net, constant
from tflite_writer import tflite_bytes

import npuperf
from npuperf.graph import DType
from npuperf.report.analysis import analysis_document, analysis_text
from npuperf.report.plain import json_text
from npuperf.report.tables import as_document

MEMORY_CAP_BYTES = 2 * 2**30
SECONDS_A_FILE = 10
AWKWARD_WORDS = (0, 1, 2, 3, 4, 5, 7, 16, 255, 65536, 2**24, 2**31 - 1, -1, -2, -(2**31), 0x7FC00000, 0x7F800000)


def convolutional(dtype):
    net = Net((1, 8, 8, 2), dtype)
    net.input = replace(net.input, dynamic_axes=(0,))
    x = net.conv(net.pad(net.input, [(0, 0), (1, 1), (1, 1), (0, 0)]), 2, 3, padding="VALID")
    x = net.concat([net.add(x, net.depthwise(x)), x])
    x = net.op("RESIZE_BILINEAR", [net.pool(x), constant([8, 8])], (1, 8, 8, 4))
    x = net.op("MEAN", [net.pool(x, kind="AVERAGE_POOL_2D"), constant([1, 2])], (1, 4))
    net.op("SOFTMAX", [net.dense(x, 3)], beta=1.0)
    return net.graph()


def shuffling():
    net = Net((1, 4, 4, 2))
    inputs = [constant([1, 8, 8, 2]), net.weights((2, 2, 2, 2), net.input), net.input]
    x = net.op("TRANSPOSE_CONV", inputs, (1, 8, 8, 2), DType.INT8, stride_h=2, stride_w=2)
    x = net.op("TRANSPOSE", [x, constant([0, 3, 1, 2])], (1, 2, 8, 8))
    x = net.op("STRIDED_SLICE", [x, constant([0] * 4), constant([1, 2, 4, 8]), constant([1] * 4)], (1, 2, 4, 8))
    x = net.op("BATCH_MATMUL", [x, x], (1, 2, 4, 4), adj_y=True)
    x = net.op("GATHER", [net.reshape(net.op("LOGISTIC", [x]), (8, 4)), constant([1, 0])], (2, 4))
    net.op("ARG_MAX", [net.op("MUL", [x, x]), constant(1)], (2,), DType.INT32)
    return net.graph()


def recurrent(steps=3):
    net = Net((1, steps, 2))
    matrices = [net.weights((2, 2), net.input) for _ in range(8)]
    state = [replace(net.input, name=name, shape=(1, 2), is_variable=True) for name in ("output", "cell")]
    state[1] = replace(state[1], dtype=DType.INT16)
    biases = [net.bias(2, net.input) for _ in range(4)]
    inputs = [net.input, *matrices, None, None, None, *biases, None, None, *state, None, None, None, None]
    net.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, fused_activation_function="TANH")
    return net.graph()


def branching():
    side, main = Net((1, 4)), Net((1, 4))
    side.dense(side.input, 4)
    flag = main.op("REDUCE_ANY", [main.input, constant([0, 1])], (), DType.BOOL)
    main.op("IF", [flag, main.input], (1, 4), DType.INT8, then_subgraph_index=1, else_subgraph_index=1)
    return tflite_bytes(main.graph(), [side.graph()])


def originals():
    graphs = (convolutional(DType.INT8), convolutional(DType.FLOAT32), shuffling(), recurrent())
    return [*map(tflite_bytes, graphs), branching()]


def damaged(original, chance):
    data = bytearray(original)
    if chance.random() < 0.03:
        return data[: chance.randrange(len(data))]
    for _ in range(chance.choice((1, 1, 2, 3))):
        at = chance.randrange(8, len(data) - 4)
        if chance.random() < 0.6:
            struct.pack_into("<i", data, at - at % 4, chance.choice(AWKWARD_WORDS))
        else:
            data[at] = chance.choice((chance.randrange(256), chance.randrange(20), data[at] ^ 1))
    return data


def use(path, config):
    graph = npuperf.load_model(path)
    analysis = npuperf.analyze(graph)
    analysis_text(analysis, "operator")
    json_text(analysis_document(analysis))
    json_text(as_document(npuperf.estimate(graph, config)))


def hang(*_):
    raise TimeoutError


def fuzz(files, damage, first_seed, rounds):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    signal.signal(signal.SIGALRM, hang)
    warnings.simplefilter("error", RuntimeWarning)
    configs = [npuperf.load_config(name) for name in ("ethos-u55.ini", "ethos-u85.ini")]
    accepted, failures = 0, {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.tflite")
        for original in files:
            path.write_bytes(original)
            use(path, configs[0])
        for seed in range(first_seed, first_seed + rounds):
            chance = random.Random(seed)
            path.write_bytes(damage(chance))
            signal.alarm(SECONDS_A_FILE)
            try:
                use(path, chance.choice(configs))
                accepted += 1
            except npuperf.NpuperfError:
                pass
            except Exception as error:
                frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "npuperf" in frame.filename]
                failures.setdefault(f"{frames[-1].filename}:{frames[-1].lineno}", f"seed {seed}: {error!r:.150}")
            signal.alarm(0)
    for place, failure in failures.items():
        print(place, failure)
    print(f"{rounds} files, {accepted} accepted, {len(failures)} places failed")
    return bool(failures)


def main(first_seed, rounds):
    files = originals()
    return fuzz(files, lambda chance: damaged(chance.choice(files), chance), first_seed, rounds)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
