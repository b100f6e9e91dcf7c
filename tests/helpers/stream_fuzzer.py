"""Damages command streams, and reports any failure that is not a clear error.

A long run: python tests/helpers/stream_fuzzer.py FIRST_SEED ROUNDS
"""

import struct
import sys
import tempfile
from pathlib import Path

from assembler import ARENA, CHAINED, CONSTANTS, LOCAL, RESULT, Map, small_network, write_small_network
from tflite_fuzzer import fuzz

AWKWARD_PARAMETERS = (0, 1, 2, 3, 7, 8, 15, 0x40, 0x80, 0x103, 0x600, 0x3800, 0x8000, 0xC000, 0xFFFF)


def originals():
    payloads = []
    for npu, header in (("u55-32", "COP1"), ("u65-512", "COP2"), ("u85-256", "COP1"), ("u85-2048", "COP2")):
        code = small_network(npu).wait_for_kernels().dma((CONSTANTS, 0), (LOCAL, 0), 256).wait_for_dma()
        between = RESULT._replace(region=CHAINED) if code.is_u85 else RESULT
        code.elementwise("MUL", between, RESULT, Map(0, (1, 1, 32), CONSTANTS)).elementwise("ADD", RESULT, between, 5)
        code.dma((ARENA, 0), (ARENA, 256), 64)
        payloads.append(code.payload(header))
    return payloads


def damaged(original, chance):
    """Most changes keep each command's code, so that they get past the first check."""
    words = list(struct.unpack(f"<{len(original) // 4}I", original))
    for _ in range(chance.choice((1, 1, 2, 4, 8))):
        at, kind = chance.randrange(len(words)), chance.random()
        if kind < 0.55:
            words[at] = chance.choice(AWKWARD_PARAMETERS) << 16 | words[at] & 0xFFFF
        elif kind < 0.7:
            words[at] ^= 1 << chance.randrange(32)
        elif kind < 0.85:
            words[at] = chance.choice(words)
        elif kind < 0.97:
            words[at] = chance.randrange(8) << 16 | chance.choice((2, 3, 5, 6, 7, 0x10, 0x11, 0x12))
        else:
            del words[at + 1 :]
    return struct.pack(f"<{len(words)}I", *words)


def main(first_seed, rounds):
    payloads = originals()
    with tempfile.TemporaryDirectory() as folder:

        def file_with(payload):
            return write_small_network(Path(folder, "model.tflite"), payload=payload).read_bytes()

        files = list(map(file_with, payloads))
        return fuzz(files, lambda chance: file_with(damaged(chance.choice(payloads), chance)), first_seed, rounds)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
