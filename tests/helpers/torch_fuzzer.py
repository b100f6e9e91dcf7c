"""Damages generated .pt2, .pte and .tosa files, and reports any failure that is not a clear error.

A long run: python tests/helpers/torch_fuzzer.py FIRST_SEED ROUNDS
"""

import json
import sys

import torch_writer
import tosa_writer
from tflite_fuzzer import damaged, fuzz

from npuperf.readers.torch.aten.call import RESTATEMENTS

AWKWARD_VALUES = (
    0,
    1,
    2,
    3,
    -1,
    -7,
    64,
    2**20,
    2**31,
    2**70,
    0.5,
    1e308,
    "Infinity",
    "x",
    "",
    True,
    None,
    [],
    {},
    [1, 2],
)


def places(document):
    for key in document if isinstance(document, dict) else range(len(document)):
        yield document, key
        if isinstance(document[key], dict | list):
            yield from places(document[key])


def damaged_export(net, chance):
    """The archive's checksums catch damaged bytes, so it is mostly the JSON that is changed."""
    if chance.random() < 0.1:
        return damaged(net.bytes(), chance)
    documents = json.loads(json.dumps([net.program(), net.index()]))
    every = [place for document in documents for place in places(document)]
    numbers = [(parent, key) for parent, key in every if type(parent[key]) is int]
    for _ in range(chance.choice((1, 1, 2))):
        if chance.random() < 0.15:
            node = chance.choice([parent for parent, key in every if key == "target"])
            node["target"] = f"torch.ops.{chance.choice(sorted(RESTATEMENTS))}.default"
        else:
            parent, key = chance.choice(numbers if chance.random() < 0.6 else every)
            parent[key] = chance.choice(AWKWARD_VALUES)
    return net.bytes(*documents)


def main(first_seed, rounds):
    exports = [torch_writer.convolutional(), torch_writer.decoder(), torch_writer.assorted()]
    flatbuffers = [
        tosa_writer.convolutional().bytes(),
        tosa_writer.attending().bytes(),
        torch_writer.program(in_segment=True),
    ]

    def damage(chance):
        if chance.random() < 0.5:
            return damaged_export(chance.choice(exports), chance)
        return damaged(chance.choice(flatbuffers), chance)

    return fuzz([*(net.bytes() for net in exports), *flatbuffers], damage, first_seed, rounds)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
