"""Finds a decoder's tokens, masks and cache among its inputs, and gives their shapes at each step."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from npuperf.errors import ModelError
from npuperf.graph import Shape
from npuperf.readers.binding import Declared

Axes = Sequence[int | str | None]
_NOT_TOKENS = re.compile("mask|pos|len|type|encoder", re.IGNORECASE)


def is_cache(name: str, shape: Sequence[object]) -> bool:
    """Keys and values have axes for the batch, the heads, the positions and the width."""
    return len(shape) >= 4 and not re.search("mask|bias|pixel", name, re.IGNORECASE)


def _open_axes(shape: Axes) -> list[int]:
    return [axis for axis, size in enumerate(shape) if not isinstance(size, int)]


@dataclass(frozen=True)
class Decoder:
    inputs: Mapping[str, Axes]
    tokens: str
    # For each input that grows with the text, its axis of positions. An encoder's keys do not grow.
    growing: Mapping[str, int]

    @staticmethod
    def of(declared: Mapping[str, Declared]) -> "Decoder":
        inputs = {name: shape for name, shape in declared.items() if shape is not None}
        candidates = [name for name, shape in inputs.items() if 1 <= len(shape) <= 3 and not _NOT_TOKENS.search(name)]
        if not candidates:
            raise ModelError("it has no input of tokens, so it is no language model. Leave out --prompt-tokens")
        caches = {name: _open_axes(shape) for name, shape in inputs.items() if is_cache(name, shape)}
        growing = {name: axes[-1] for name, axes in caches.items() if axes and axes[-1] >= len(inputs[name]) - 3}
        return Decoder(inputs, candidates[0], {name: axis for name, axis in growing.items() if "encoder" not in name})

    @property
    def _token_size(self) -> int | str | None:
        shape = self.inputs[self.tokens]
        return shape[min(1, len(shape) - 1)]

    @property
    def fixed_tokens(self) -> int | None:
        """How many tokens each call takes, if the export settled that."""
        return self._token_size if isinstance(self._token_size, int) else None

    def shapes(self, new: int, past: int, dims: Mapping[str, int]) -> dict[str, Shape]:
        """Of the open inputs, for a call with `new` tokens after `past` others. The rest are left to `dims`."""
        shapes = {}
        for name, shape in self.inputs.items():
            sizes = [self._size(name, axis, new, past, dims) for axis in range(len(shape))]
            if _open_axes(shape) and None not in sizes:
                shapes[name] = tuple(size or 0 for size in sizes)
        return shapes

    def _size(self, name: str, axis: int, new: int, past: int, dims: Mapping[str, int]) -> int | None:
        shape = self.inputs[name]
        size, is_last = shape[axis], axis == len(shape) - 1
        if isinstance(size, int):
            return size
        if self.growing.get(name) == axis:
            return past
        if axis == (len(shape) == 5) and len(shape) > 1:
            return dims.get(size or "", dims.get("batch", 1))
        if "encoder" in name or is_cache(name, shape):
            return dims.get(size or "")
        return past + new if is_last and "mask" in name.lower() else dims.get(size or "", new)
