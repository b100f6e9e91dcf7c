"""Operators that rearrange, select or join data."""

from itertools import accumulate, pairwise
from math import prod

import numpy as np

from npuperf.graph import DType, Tensor
from npuperf.readers.torch.aten.call import Call, NoRestatementError, literal, restates

_RESHAPES = "view _unsafe_view view_as reshape reshape_as _reshape_alias flatten unflatten squeeze unsqueeze ravel"
_SWAPS = "transpose swapaxes swapdims t mT"
_SPLITS = "split split_with_sizes unsafe_split chunk unsafe_chunk tensor_split unbind"
# A change in place to what these give is a change to their input.
VIEWS = frozenset(f"{_RESHAPES} {_SWAPS} {_SPLITS} permute movedim slice narrow select alias detach".split())

restates(_RESHAPES)(lambda call: call.reshaped(call.tensor(), call.result.shape))
restates("embedding")(lambda call: call.emit("Gather", [call.tensor(), call.tensor(1, "indices")], axis=0))
restates("index_select")(lambda call: call.emit("Gather", [call.tensor(), call.tensor(2)], axis=call.axis(1)))
restates("gather")(lambda call: call.emit("GatherElements", [call.tensor(), call.tensor(2)], axis=call.axis(1)))
restates("slice_scatter select_scatter")(lambda call: call.updated(call.tensor(), call.tensor(1, "src")))
restates("index_copy scatter")(lambda call: call.updated(call.tensor(), call.tensor(3, "src"), call.tensor(2)))
restates("unfold im2col as_strided")(lambda call: call.emit("UnfoldTensor", [call.tensor()]))
restates("one_hot")(lambda call: call.emit("OneHot", [call.tensor()]))


@restates(f"{_SWAPS} permute numpy_T movedim moveaxis")
def _transpose(call: Call) -> Tensor:
    value = call.tensor()
    order = list(range(len(value.shape)))
    if call.function == "permute":
        order = [order[axis] for axis in call.get(1, "dims")]
    elif call.function in ("t", "numpy_T"):
        order.reverse()
    elif call.function.startswith("move"):
        sources, targets = ([order[axis] for axis in np.ravel(call.get(at, ""))] for at in (1, 2))
        order = [axis for axis in order if axis not in sources]
        for target, source in sorted(zip(targets, sources, strict=True)):
            order.insert(target, source)
    elif order:
        first, second = call.get(1, "dim0", -2), call.get(2, "dim1", -1)
        order[first], order[second] = order[second], order[first]
    return call.transposed(value, order)


@restates("expand expand_as broadcast_to copy")
def _expand(call: Call) -> Tensor:
    value = call.tensor(1, "src") if call.function == "copy" else call.tensor()
    shape = np.broadcast_shapes(value.shape, call.result.shape)
    return call.reshaped(value, shape) if prod(shape) == value.elements else call.emit("Expand", [value], shape)


@restates("repeat tile")
def _repeat(call: Call) -> Tensor:
    return call.emit("Tile", [call.tensor()], repeats=tuple(call.get(1, "repeats")))


@restates("repeat_interleave")
def _repeat_each(call: Call) -> Tensor:
    value, times = call.tensor(), call.get(1, "repeats")
    if not isinstance(times, int):
        raise NoRestatementError
    split = len(value.shape) if call.get(2, "dim") is None else call.axis(2) + 1
    before, after = value.shape[:split], value.shape[split:]
    repeated = call.emit("Expand", [call.reshaped(value, (*before, 1, *after))], (*before, times, *after))
    return call.reshaped(repeated, call.result.shape)


@restates("slice narrow select")
def _slice(call: Call) -> Tensor:
    value, axis, start = call.tensor(), call.axis(1), call.get(2, "start", 0)
    if call.function == "slice":
        return call.sliced(value, axis, slice(start, call.get(3, "end"), call.get(4, "step", 1)))
    start, length = range(value.shape[axis])[start], call.get(3, "length") if call.function == "narrow" else 1
    return call.reshaped(call.sliced(value, axis, slice(start, start + length)), call.result.shape)


@restates(_SPLITS)
def _split(call: Call) -> list[Tensor]:
    value, axis = call.tensor(), call.axis(1 if call.function == "unbind" else 2)
    lengths = [1 if call.function == "unbind" else part.shape[axis] for part in call.outputs]
    spans = zip(pairwise(accumulate(lengths, initial=0)), call.outputs, strict=True)
    return [call.reshaped(call.sliced(value, axis, slice(*span)), part.shape) for span, part in spans]


@restates("cat concat concatenate stack")
def _join(call: Call) -> Tensor:
    parts, axis = call.get(0, "tensors"), range(len(call.result.shape))[call.get(1, "dim", 0)]
    if call.function == "stack":
        return call.stacked(parts, axis)
    # An empty vector may stand beside tensors of any shape.
    return call.joined([part for part in parts if part.elements] or [call.create(lambda: 0)], axis)


@restates("roll")
def _roll(call: Call) -> Tensor:
    value, axes = call.tensor(), call.get(2, "dims", [])
    value = value if axes else call.reshaped(value, (value.elements,))
    for shift, given in zip(call.get(1, "shifts"), axes or [0], strict=True):
        axis = range(len(value.shape))[given]
        if cut := -shift % value.shape[axis]:
            value = call.joined([call.sliced(value, axis, span) for span in (slice(cut, None), slice(cut))], axis)
    return call.reshaped(value, call.result.shape)


@restates("flip")
def _flip(call: Call) -> Tensor:
    value = call.tensor()
    for axis in call.get(1, "dims"):
        value = call.sliced(value, range(len(value.shape))[axis], slice(None, None, -1))
    return value


@restates("pad constant_pad_nd " + " ".join(f"{kind}_pad{n}d" for kind in ("reflection", "replication") for n in "123"))
def _pad(call: Call) -> Tensor:
    value, amounts = call.tensor(), call.get(1, "pad")
    mode = call.get(2, "mode", "constant") if call.function == "pad" else call.function
    mode = {"cons": "constant", "refl": "reflect", "repl": "edge", "circ": "wrap"}[mode[:4]]
    level = call.get(3 if call.function == "pad" else 2, "value", 0) if mode == "constant" else 0
    # The amounts start at the last axis, and a negative one crops.
    sides = np.pad(np.reshape(amounts, (-1, 2))[::-1], ((len(value.shape) - len(amounts) // 2, 0), (0, 0)))
    for axis, (before, after) in enumerate((-sides).clip(0).tolist()):
        value = call.sliced(value, axis, slice(before, value.shape[axis] - after))
    shape, pads = tuple((sides.clip(0).sum(1) + value.shape).tolist()), tuple(sides.clip(0).T.ravel().tolist())
    return call.emit("Pad", [value], shape, mode=mode, value=level, pads=pads) if any(pads) else value


@restates("tril triu")
def _triangle(call: Call) -> Tensor:
    return call.emit("Trilu", [call.tensor()], upper=call.function == "triu", k=call.get(1, "diagonal", 0))


@restates("index _unsafe_index")
def _index(call: Call) -> Tensor:
    value, indices = call.tensor(), {axis: one for axis, one in enumerate(call.get(1, "indices")) if one}
    if any(one.dtype is DType.BOOL for one in indices.values()):
        raise NoRestatementError
    first, last = min(indices), max(indices)
    if len(indices) <= last - first:
        return call.emit("GatherND", [value, *indices.values()])
    # Indices into neighbouring axes are one index into their product.
    flat = indices[first]
    for axis in range(first + 1, last + 1):
        scaled = call.combine("Mul", flat, literal(value.shape[axis], flat.dtype), dtype=flat.dtype)
        flat = call.combine("Add", scaled, indices[axis], dtype=flat.dtype)
    rows = call.reshaped(value, (*value.shape[:first], prod(value.shape[first : last + 1]), *value.shape[last + 1 :]))
    return call.emit("Gather", [rows, flat], axis=first)


@restates("index_put _unsafe_index_put")
def _put(call: Call) -> Tensor:
    return call.updated(call.tensor(), call.tensor(2, "values"), next(filter(None, call.get(1, "indices"))))


@restates("pixel_shuffle pixel_unshuffle channel_shuffle")
def _shuffle(call: Call) -> Tensor:
    value, factor = call.tensor(), call.get(1, "factor")
    if call.function == "channel_shuffle":
        batch, channels, *plane = value.shape
        grouped = call.reshaped(value, (batch, factor, channels // factor, prod(plane)))
        return call.reshaped(call.transposed(grouped, (0, 2, 1, 3)), value.shape)
    batch, (channels, height, width) = prod(value.shape[:-3]), value.shape[-3:]
    if call.function == "pixel_shuffle":
        shape, order = (batch, channels // factor**2, factor, factor, height, width), (0, 1, 4, 2, 5, 3)
    else:
        shape, order = (batch, channels, height // factor, factor, width // factor, factor), (0, 1, 3, 5, 2, 4)
    return call.reshaped(call.transposed(call.reshaped(value, shape), order), call.result.shape)
