"""The payload and the settings of ExecuTorch's Ethos-U delegate."""

import json
import re
import struct
from collections.abc import Mapping, Sequence

from npuperf.errors import ModelError
from npuperf.graph import Operator, Tensor
from npuperf.graph.compiled import npu_run
from npuperf.readers.torch.named_data import NamedData

BACKEND = "EthosUBackend"
# A block has a name, a length, and whether it holds only the key of its data. It is padded to a multiple of 16.
_BLOCK_HEADER = struct.Struct("<16sI?11x")
_FIRST, _LAST = "vela_bin_stream", "vela_end_stream"
# The flags of Vela's that are also .ini keys, and say where the program was meant to run.
_SET_UP = ("system-config", "memory-mode")


def blocks_of(payload: bytes, compile_specs: Mapping[str, str], named: NamedData) -> dict[str, bytes]:
    blocks: dict[str, bytes] = {}
    at = 0
    while _LAST not in blocks:
        stored_name, length, is_external = _BLOCK_HEADER.unpack_from(payload, at)
        name, at = stored_name.rstrip(b"\0").decode(), at + _BLOCK_HEADER.size
        if not blocks and name != _FIRST:
            raise ModelError(f"its {BACKEND} payload does not start with {_FIRST}. Export it with ExecuTorch 1.6")
        blocks[name] = payload[at : at + length]
        if is_external:
            blocks[name] = named.read(blocks[name].decode(), f"NPU's {name}", _file_of(name, compile_specs))
        at += length + -length % 16
    return blocks


def _file_of(block: str, compile_specs: Mapping[str, str]) -> str:
    tag = json.loads(compile_specs.get("external_block_placements", "{}")).get(block)
    return f"{tag}.ptd" if tag else "a .ptd file"


def scratch_bytes(blocks: Mapping[str, bytes]) -> int:
    """Early versions stored the scratch itself, filled with zeros."""
    return (
        int.from_bytes(blocks["scratch_size"][:4], "little")
        if "scratch_size" in blocks
        else len(blocks["scratch_data"])
    )


def as_run(name: str, blocks: Mapping[str, bytes], inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Operator:
    sizes = {"constant_bytes": len(blocks["weight_data"]), "arena_bytes": scratch_bytes(blocks)}
    return npu_run(name, blocks["cmd_data"], inputs, outputs, **sizes)


def output_count(blocks: Mapping[str, bytes]) -> int:
    return int.from_bytes(blocks["outputs"][:4], "little")


def set_up(compile_specs: Mapping[str, str]) -> dict[str, str]:
    flags = dict(re.findall(r"--([\w-]+)[= ]([^\s-]\S*)", compile_specs.get("compile_flags", "")))
    return {flag.replace("-", "_"): flags[flag] for flag in _SET_UP if flag in flags}
