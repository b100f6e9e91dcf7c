"""Tensors: their element types, quantisation and constant values."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]


class DType(StrEnum):
    BOOL = "bool"
    INT2 = "int2"
    UINT2 = "uint2"
    INT4 = "int4"
    UINT4 = "uint4"
    INT8 = "int8"
    UINT8 = "uint8"
    INT16 = "int16"
    UINT16 = "uint16"
    INT32 = "int32"
    UINT32 = "uint32"
    INT64 = "int64"
    UINT64 = "uint64"
    FLOAT4 = "float4"
    FLOAT6 = "float6"
    FLOAT8 = "float8"
    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    COMPLEX64 = "complex64"
    COMPLEX128 = "complex128"
    # Strings, resource handles, and tensors whose shape depends on data: they take no room in an arena.
    OPAQUE = "opaque"

    @property
    def bits(self) -> int:
        return _BITS[self]

    @property
    def is_float(self) -> bool:
        return "float" in self


_BITS = {dtype: int("".join(filter(str.isdigit, dtype)) or 0) for dtype in DType} | {DType.BOOL: 8}


@dataclass(frozen=True)
class Quantisation:
    """real = scale x (stored - zero point), with one pair for the tensor or one for each index of `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0


@dataclass(frozen=True, eq=False)
class Constant:
    """Values known before the network runs. `load` reads them on demand; it is None if the file leaves them out."""

    load: Callable[[], NDArray[Any]] | None
    # For a layer's weights that are too many to read: part of a few output channels, which stands for the rest.
    sample: Callable[[], NDArray[Any]] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds the values themselves: whoever opens it may not see the files that they come from."""
        return Constant, tuple(read and partial(np.asarray, read()) for read in (self.load, self.sample))

    def __deepcopy__(self, memo: object) -> Self:
        """Nothing changes a constant, so a copy of a graph need not read its weights."""
        return self


@dataclass(frozen=True, eq=False)
class Tensor:
    """Compared by identity: two operators are connected when they hold the same object."""

    name: str
    shape: Shape
    dtype: DType
    quantisation: Quantisation | None = None
    constant: Constant | None = None
    # State that lives from one inference to the next, such as an LSTM's cell.
    is_variable: bool = False
    # Axes that the file leaves open, although `shape` gives them a length.
    dynamic_axes: tuple[int, ...] = ()
    # Its address in the tensor arena, where the file settles that.
    arena_offset: int | None = None
    # The bits that each value needs, where that is fewer than its type has.
    narrowed_bits: int | None = None
    # A tool that edits a model can leave its shape signature at odds with its shape. This is the other of the two.
    rival_shape: Shape | None = None

    def __post_init__(self) -> None:
        """NumPy's integers become Python's, which cannot overflow, and which are all that native modules take."""
        if not {int}.issuperset(map(type, self.shape)):
            object.__setattr__(self, "shape", tuple(np.asarray(size).item() for size in self.shape))

    @property
    def elements(self) -> int:
        return prod(self.shape)

    @property
    def bits(self) -> int:
        return self.narrowed_bits or self.dtype.bits

    @property
    def packed_bits(self) -> int | None:
        """The `narrowed_bits` that a copy in a wider type keeps."""
        return self.bits if 1 < self.bits < DType.INT8.bits else self.narrowed_bits

    @property
    def size_bytes(self) -> int:
        return -(-self.elements * self.bits // 8)

    @property
    def operand_type(self) -> DType:
        """The narrowest type that a multiplier could take it as."""
        if self.narrowed_bits is None:
            return self.dtype
        return DType.INT4 if self.narrowed_bits <= DType.INT4.bits else DType.INT8

    @property
    def is_constant(self) -> bool:
        return self.constant is not None

    def values(self) -> NDArray[Any] | None:
        """The constant's values in the tensor's shape, or None if they are not known."""
        return self.constant.load() if self.constant and self.constant.load else None
