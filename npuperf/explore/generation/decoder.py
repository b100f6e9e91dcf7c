"""Finds a decoder's tokens, masks and cache among its inputs, and gives their shapes at each step."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from npuperf.errors import ModelError
from npuperf.graph import Graph, Shape, Tensor
from npuperf.readers.binding import Declared

Axes = Sequence[int | str | None]
_NOT_TOKENS = re.compile("mask|pos|len|type|encoder", re.IGNORECASE)
_NOT_CACHE = re.compile(r"mask|bias|pixel|pos(?!e)|length|_len|_ids|rope|rotary|freq|(^|[._])(cos|sin)", re.IGNORECASE)
_CACHE = re.compile(r"past|cache|(^|[._])(k|v|kv|keys?|values?)($|[._\d])", re.IGNORECASE)
# An encoder's result has three axes and a length of its own, as a cache may.
_ENCODED = re.compile("enc|embed|hidden|memory|feature|context", re.IGNORECASE)
# These are a network's input, as Hugging Face names them.
_INPUT = re.compile("input_(ids|values)", re.IGNORECASE)


def _is_plainly_cache(name: str, shape: Axes) -> bool:
    """Keys and values have axes for the batch, the heads, the positions and the width, unless some are merged."""
    is_named = len(shape) >= 2 and bool(_CACHE.search(name)) and not _INPUT.search(name)
    return (len(shape) >= 4 or is_named) and not _NOT_CACHE.search(name)


def _is_cache(name: str, shape: Axes, tokens: Axes) -> bool:
    """One of three axes may have any name. Its length tells it from what has a row for each new token."""
    has_own_length = len(shape) == 3 and shape[1] != _token_size(tokens)
    is_something_else = _NOT_CACHE.search(name) or _ENCODED.search(name)
    return _is_plainly_cache(name, shape) or (has_own_length and not is_something_else)


def _token_size(tokens: Axes) -> int | str | None:
    return tokens[min(1, len(tokens) - 1)]


def _open_axes(shape: Axes) -> list[int]:
    return [axis for axis, size in enumerate(shape) if not isinstance(size, int)]


def _batch_axis(shape: Axes, tokens: Axes) -> int | None:
    """The one named like the tokens' batch. Otherwise the first, or the second where keys and values are stacked."""
    if len(shape) > 1 and len(tokens) > 1 and isinstance(tokens[0], str) and tokens[0] in shape:
        return shape.index(tokens[0])
    return None if len(shape) < 2 else 1 if len(shape) == 5 else 0


def _positions_axis(cache: Axes, tokens: Axes) -> int | None:
    """The last open one. In a cache of few axes it may come first, where the batch cannot be that axis."""
    has_own_batch = len(cache) > 2 and (len(cache) > 3 or (len(tokens) > 1 and 0 in _open_axes(tokens)))
    batch = _batch_axis(cache, tokens) if has_own_batch else None
    return max((axis for axis in _open_axes(cache) if axis >= len(cache) - 3 and axis != batch), default=None)


def _differs_at_most_in(axis: int | None, one: Shape, other: Shape) -> bool:
    return len(one) == len(other) and all(one[at] == other[at] for at in range(len(one)) if at != axis)


@dataclass(frozen=True)
class Decoder:
    inputs: Mapping[str, Axes]
    tokens: str
    caches: frozenset[str]
    # For each input that grows with the text, its axis of positions. An encoder's keys do not grow.
    growing: Mapping[str, int]

    @staticmethod
    def of(declared: Mapping[str, Declared]) -> "Decoder":
        inputs = {name: shape for name, shape in declared.items() if shape is not None}
        others = (name for name, shape in inputs.items() if 1 <= len(shape) <= 3 and not _is_plainly_cache(name, shape))
        if (tokens := next((name for name in others if not _NOT_TOKENS.search(name)), None)) is None:
            raise ModelError("it has no input of tokens, so it is no language model. Leave out --prompt-tokens")
        caches = [name for name, shape in inputs.items() if name != tokens and _is_cache(name, shape, inputs[tokens])]
        axes = {name: _positions_axis(inputs[name], inputs[tokens]) for name in caches if "encoder" not in name}
        return Decoder(inputs, tokens, frozenset(caches), {name: at for name, at in axes.items() if at is not None})

    @property
    def fixed_tokens(self) -> int | None:
        """How many tokens each call takes, if the export settled that."""
        size = _token_size(self.inputs[self.tokens])
        return size if isinstance(size, int) else None

    def cache_inputs(self, graph: Graph) -> list[Tensor]:
        """With the state that the model keeps for itself, which it declares as no input."""
        return [
            tensor
            for tensor in graph.inputs
            if tensor.name in self.caches or (tensor.name not in self.inputs and len(tensor.shape) >= 2)
        ]

    def cache_outputs(self, graph: Graph) -> list[Tensor]:
        """One of three axes is told from the logits by being like an input of the cache."""
        held = {(self.growing.get(tensor.name), tensor.shape) for tensor in self.cache_inputs(graph)}
        return [
            tensor
            for tensor in graph.outputs
            if len(tensor.shape) >= 4 or any(_differs_at_most_in(*cache, tensor.shape) for cache in held)
        ]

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
        if axis == _batch_axis(shape, self.inputs[self.tokens]):
            return dims.get(size or "", dims.get("batch", 1))
        if "encoder" in name or name in self.caches:
            return dims.get(size or "")
        return past + new if is_last and "mask" in name.lower() else dims.get(size or "", new)
