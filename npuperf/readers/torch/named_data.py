"""Data that an ExecuTorch program refers to by a key: in its own segments, or in a .ptd file beside it."""

import mmap
import struct
from pathlib import Path

from npuperf.errors import ModelError
from npuperf.readers.flatbuffer import Table, damage_reported

DATA_IDENTIFIER = b"FT01"
# A header follows the identifier. After its name, its length and one size or two, it says where the segments start.
_PROGRAM_BASE, _DATA_BASE = struct.Struct("<24xQ"), struct.Struct("<32xQ")


def program_segment(program: Table, index: int) -> bytes:
    return _segment(program.item(4, index), _PROGRAM_BASE)


def _segment(segment: Table, header: struct.Struct) -> bytes:
    start, size_bytes = header.unpack_from(segment.data)[0] + segment.number(0, "Q"), segment.number(1, "Q")
    if start + size_bytes > len(segment.data):
        raise ValueError("a segment lies outside the file")
    return bytes(segment.data[start : start + size_bytes])


def _segment_index(entries: list[Table], key: str) -> int | None:
    return next((entry.number(1, "I") for entry in entries if entry.text(0) == key), None)


class NamedData:
    def __init__(self, program: Table, folder: Path) -> None:
        self._program, self._folder = program, folder
        # By key, what the device must store besides the program.
        self.external_bytes: dict[str, int] = {}

    def read(self, key: str, what: str, expected_file: str) -> bytes:
        """A key is a hash of its data, so any .ptd file that has it will do, whatever it is called now."""
        if (index := _segment_index(self._program.tables(7), key)) is not None:
            return program_segment(self._program, index)
        for path in sorted(self._folder.glob("*.[pP][tT][dD]")):
            if (data := _read_from(path, key)) is not None:
                self.external_bytes[key] = len(data)
                return data
        raise ModelError(
            f"its {what} is in {expected_file}, and no .ptd file in {self._folder.resolve()} holds it. "
            "Put the one that was exported with the program beside it"
        )


def _read_from(path: Path, key: str) -> bytes | None:
    try:
        with path.open("rb") as file, damage_reported("ExecuTorch data file"):
            if file.read(8)[4:] != DATA_IDENTIFIER:
                return None
            root = Table(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            index = _segment_index(root.tables(2), key)
            return None if index is None else _segment(root.item(1, index), _DATA_BASE)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"{path.name}: {error}") from error
