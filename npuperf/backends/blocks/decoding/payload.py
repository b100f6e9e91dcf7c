"""The driver's wrapping of a command stream, which names the NPU that it is for."""

import struct
from typing import NamedTuple

from npuperf.errors import ModelError

# By the product number in the NPU's configuration word: its name, and the MACs a cycle that it is built with.
_PRODUCTS = {0: ("u55", (32, 64, 128, 256)), 1: ("u65", (256, 512)), 2: ("u85", (128, 256, 512, 1024, 2048))}
_CONFIGURE, _RUN, _PAD = 1, 2, 5
_COP2_HEADER = struct.Struct("<4sHHQ")
# Its kind and length, the length of its metadata, and in those a tag, a version, a length and the configuration word.
_COP2_ENTRY = struct.Struct("<III4sIII")
_COP2_STREAM = 1


class Target(NamedTuple):
    family: str
    macs: int

    @property
    def name(self) -> str:
        """As `--accelerator-config` has it."""
        return f"ethos-{self.family}-{self.macs}"


def damaged(what: str) -> ModelError:
    return ModelError(f"its Ethos-U command stream is damaged: {what}. Copy or compile the model again")


def unwrap(payload: bytes) -> tuple[Target, tuple[int, ...]]:
    """The NPU that a payload is for, and the 32-bit words of its commands."""
    unwrappers = {b"COP1": _unwrap_cop1, b"COP2": _unwrap_cop2}
    if payload[:4] not in unwrappers:
        raise damaged("it starts with neither COP1 nor COP2")
    try:
        configuration, start, words = unwrappers[payload[:4]](payload)
        return _target(configuration), struct.unpack_from(f"<{words}I", payload, start)
    except struct.error:
        raise damaged("it is shorter than its header says") from None


def _unwrap_cop1(payload: bytes) -> tuple[int, int, int]:
    at, configuration = 4, None
    while True:
        action, high, low = struct.unpack_from("<BBH", payload, at)
        at += 4
        if action == _CONFIGURE:
            configuration, _architecture = struct.unpack_from("<II", payload, at)
            at += 8
        elif action == _RUN and configuration is not None:
            return configuration, at, high << 16 | low
        elif action != _PAD:
            raise damaged(f"its header has the driver action {action} where none is expected")


def _unwrap_cop2(payload: bytes) -> tuple[int, int, int]:
    _, version, _, _ = _COP2_HEADER.unpack_from(payload)
    kind, entry_bytes, metadata_bytes, tag, _, _, configuration = _COP2_ENTRY.unpack_from(payload, _COP2_HEADER.size)
    command_bytes = entry_bytes - 4 - metadata_bytes
    if (version, kind, tag) != (1, _COP2_STREAM, b"VEUM") or command_bytes < 0:
        raise damaged("its COP2 header is not that of version 1")
    return configuration, _COP2_HEADER.size + 12 + metadata_bytes, command_bytes // 4


def _target(configuration: int) -> Target:
    product, macs = configuration >> 28, 1 << (configuration & 0xF)
    family, sizes = _PRODUCTS.get(product, ("", ()))
    if macs not in sizes:
        raise ModelError(
            f"it is compiled for an unknown Ethos-U (product {product}, {macs} MACs a cycle), or is damaged. "
            "Compile it for an Ethos-U55, U65 or U85"
        )
    return Target(family, macs)
