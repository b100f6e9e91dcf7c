"""Gives sizes to the dimensions that a model's inputs leave open."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from npuperf.errors import ModelError, NpuperfError
from npuperf.graph import Graph, Shape
from npuperf.graph.whole_numbers import whole_number
from npuperf.readers.limits import checked_shape

# Each axis is a size, a symbol, or None if it is open and has no name. The whole is None if even the rank is open.
Declared = Sequence[int | str | None] | None
_BATCH = re.compile(r"batch|^[bn]$", re.IGNORECASE)


class Binding(NamedTuple):
    """What the user asked for."""

    dims: Mapping[str, int] = {}
    input_shapes: Mapping[str, Shape] = {}
    # Which of the file's entry points to read. None is its default one.
    signature: str | None = None
    # The tensors at which to end the model. With none it is whole.
    outputs: Sequence[str] = ()

    @staticmethod
    def of(
        dims: Mapping[str, int] | None,
        input_shapes: Mapping[str, Shape] | None,
        signature: str | None,
        outputs: Sequence[str],
    ) -> "Binding":
        """From a caller's arguments, whose integers may be another library's, or no integers at all."""
        return Binding(
            {name: whole_number(size, f"dims[{name!r}]") for name, size in (dims or {}).items()},
            {name: _shape(sizes, f"input_shapes[{name!r}]") for name, sizes in (input_shapes or {}).items()},
            signature,
            outputs,
        )


def _shape(sizes: object, name: str) -> Shape:
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise NpuperfError(f"{name} is {sizes!r}: give a size for each axis, as in (1, 3, 224, 224)")
    return tuple(whole_number(size, f"axis {axis} of {name}") for axis, size in enumerate(sizes))


class Bound(NamedTuple):
    shapes: dict[str, Shape]
    symbols: dict[str, int]
    notes: list[str]


def bind(declared: Mapping[str, Declared], binding: Binding, unused: frozenset[str] = frozenset()) -> Bound:
    """The shape of every input. An open batch is 1; other open axes are errors, unless nothing reads the input."""
    axes = {name: _named(shape) for name, shape in declared.items() if shape is not None}
    symbols = {size for shape in axes.values() for size in shape if isinstance(size, str)}
    check_known(binding.input_shapes, set(declared), "--input-shape", "input")
    check_known(binding.dims, symbols | ({"batch"} if symbols else set()), "--dim", "open dimension")
    sizes = dict(binding.dims)
    for name, given in binding.input_shapes.items():
        if len(axes.get(name, given)) != len(given):
            raise ModelError(f"input '{name}' has {len(axes[name])} axes, but --input-shape gives it {len(given)}")
        for symbol, size in zip(axes.get(name, ()), given, strict=False):
            if isinstance(symbol, str) and sizes.setdefault(symbol, size) != size and symbol in binding.dims:
                raise ModelError(f"--dim {symbol}={sizes[symbol]} disagrees with --input-shape {name}: keep one")

    rest = {name: axes.get(name) for name in declared if name not in binding.input_shapes}
    batches = {symbol for shape in rest.values() for symbol in _batch_symbols(shape or ())} - set(sizes)
    notes = []
    if batches and "batch" not in sizes:
        notes.append("the batch size is open, and is taken as 1; set it with --dim batch=N")
    sizes |= dict.fromkeys(batches, sizes.get("batch", 1))
    shapes = {name: tuple(shape) for name, shape in binding.input_shapes.items()}
    for name, shape in rest.items():
        is_open = shape is None or any(size is None or (isinstance(size, str) and size not in sizes) for size in shape)
        if is_open and name not in unused:
            raise ModelError(_open_message(name, shape, sizes))
        shapes[name] = tuple(size if isinstance(size, int) else sizes.get(size or "", 1) for size in shape or ())
    return Bound({name: checked_shape(shape, name) for name, shape in shapes.items()}, sizes, notes)


def check_fixed(graph: Graph, binding: Binding, kind_of_file: str) -> None:
    own = {tensor.name: tensor.shape for tensor in graph.inputs}
    if binding.dims or any(own.get(name) != tuple(shape) for name, shape in binding.input_shapes.items()):
        raise ModelError(f"it is {kind_of_file}, so its shapes are settled. Export it again with the shapes wanted")


def _named(shape: Sequence[int | str | None]) -> list[int | str | None]:
    return ["batch" if size is None and axis == 0 else size for axis, size in enumerate(shape)]


def _batch_symbols(shape: Sequence[int | str | None]) -> list[str]:
    by_name = [size for size in shape if isinstance(size, str) and _BATCH.search(size)]
    return by_name or [size for size in shape[:1] if isinstance(size, str)]


def check_known(given: Mapping[str, object], known: set[str], flag: str, thing: str) -> None:
    for name in given:
        if name not in known:
            choices = f"choose from {', '.join(sorted(known)[:12])}" if known else "it has none, so use --input-shape"
            raise ModelError(f"{flag} names '{name}', but the model has no such {thing}: {choices}")


def _open_message(name: str, shape: Sequence[int | str | None] | None, sizes: Mapping[str, int]) -> str:
    if shape is None:
        return f"input '{name}' has no shape. Give it one, as in --input-shape {name}=1x3x224x224"
    pattern = "x".join(str(size if isinstance(size, int) else sizes.get(size or "", "N")) for size in shape)
    if None in shape:
        return f"axis {shape.index(None)} of input '{name}' is open. Set it with --input-shape {name}={pattern}"
    symbols = list(dict.fromkeys(size for size in shape if isinstance(size, str) and size not in sizes))
    flags = " ".join(f"--dim {symbol}=N" for symbol in symbols)
    return f"input '{name}' leaves {' and '.join(symbols)} open. Add {flags}, or --input-shape {name}={pattern}"
