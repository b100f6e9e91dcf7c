"""Reads flatbuffer tables by their fields' numbers, where generated readers are slow or not on offer alone."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from mmap import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuperf.errors import ModelError

_LONGEST_TEXT = 4096


@contextmanager
def damage_reported(kind_of_file: str) -> Iterator[None]:
    """Around reading that takes a file's offsets, indices and types on trust."""
    try:
        yield
    except (struct.error, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"it is a truncated or damaged {kind_of_file}. Download or export it again") from error


class Table:
    """Fields are numbered from 0 in the schema's order. A union takes two numbers: its type, then its value."""

    def __init__(self, data: bytes | mmap, pointer: int = 0) -> None:
        self.data = data
        self.start = pointer + self._read("I", pointer)
        self._offsets = self.start - self._read("i", self.start)

    def _read(self, code: str, at: int) -> Any:
        if at < 0:
            raise ValueError("an offset leads out of the file")
        return struct.unpack_from("<" + code, self.data, at)[0]

    def _position(self, field: int) -> int | None:
        entry = 4 + 2 * field
        offset = self._read("H", self._offsets + entry) if entry < self._read("H", self._offsets) else 0
        return self.start + offset if offset else None

    def _vector(self, field: int) -> tuple[int, int]:
        """Where its items start, and how many there are."""
        if (at := self._position(field)) is None:
            return 0, 0
        at += self._read("I", at)
        return at + 4, self._read("I", at)

    def number(self, field: int, code: str = "i", default: int = 0) -> Any:
        """`code` is the type, as `struct` writes it."""
        at = self._position(field)
        return default if at is None else self._read(code, at)

    def array(self, field: int, code: str = "B") -> NDArray[Any]:
        start, length = self._vector(field)
        return np.frombuffer(self.data, "<" + code, length, start)

    def numbers(self, field: int, code: str = "i") -> tuple[Any, ...]:
        return tuple(self.array(field, code).tolist())

    def text(self, field: int) -> str:
        return self.array(field)[:_LONGEST_TEXT].tobytes().decode(errors="replace")

    def table(self, field: int) -> "Table | None":
        at = self._position(field)
        return None if at is None else Table(self.data, at)

    def required(self, field: int) -> "Table":
        if (table := self.table(field)) is None:
            raise ValueError("a table is missing")
        return table

    def _pointers(self, field: int) -> range:
        start, _ = self._vector(field)
        return range(start, start + self.array(field, "I").nbytes, 4)

    def length(self, field: int) -> int:
        return self._vector(field)[1]

    def item(self, field: int, index: int) -> "Table":
        return Table(self.data, self._pointers(field)[index])

    def tables(self, field: int) -> list["Table"]:
        return [Table(self.data, at) for at in self._pointers(field)]

    def texts(self, field: int) -> list[str]:
        starts = (at + self._read("I", at) for at in self._pointers(field))
        strings = (self.data[at + 4 : at + 4 + min(self._read("I", at), _LONGEST_TEXT)] for at in starts)
        return [string.decode(errors="replace") for string in strings]
