"""How a kernel's output is cut into blocks, and which inputs each block reads."""

from collections import Counter
from functools import lru_cache
from typing import Final

from npuperf.backends.blocks.datapath.work import Window, ceil_div


class Cut:
    """Blocks that are alike along one axis of the plane."""

    def __init__(self, blocks: int, outputs: int, inputs: tuple[int, ...]) -> None:
        self.blocks: Final = blocks
        self.outputs: Final = outputs
        # The inputs that each piece of the kernel reads. Padding is made up, and not read.
        self.inputs: Final = inputs
        self.most_inputs: Final = max(inputs)
        self.all_inputs: Final = sum(inputs)


@lru_cache(maxsize=1024)
def kernel_pieces(window: Window, max_kernel: int) -> tuple[int, ...]:
    """A kernel that reaches further than the array allows is worked in pieces of these sizes."""
    step = max(1, max_kernel // window.dilation)
    return tuple(size for count, size in counted_parts(window.size, step) for _ in range(count))


def counted_parts(size: int, step: int) -> list[tuple[int, int]]:
    """`size` cut into steps and a remainder, as how many parts there are of each size."""
    whole, rest = size // step, size % step
    parts = [(whole, step)] if whole else []
    if rest:
        parts.append((1, rest))
    return parts


@lru_cache(maxsize=8192)
def cuts(outputs: int, block: int, window: Window, inputs: int, padding: int, max_kernel: int) -> tuple[Cut, ...]:
    pieces = kernel_pieces(window, max_kernel)

    def read_by(first: int) -> tuple[int, tuple[int, ...]]:
        size, start, extents = min(block, outputs - first), first * window.stride - padding, []
        for piece in pieces:
            end = start + (size - 1) * window.stride + (piece - 1) * window.dilation + 1
            extents.append(max(0, min(ceil_div(end, window.upscale), inputs) - max(start, 0) // window.upscale))
            start += piece * window.dilation
        return size, tuple(extents)

    # Only blocks near an end can differ from the rest.
    firsts, edge = range(0, outputs, block), 1 + ceil_div(window.reach, block * window.stride)
    if len(firsts) <= 2 * edge + 1:
        alike = Counter(map(read_by, firsts))
    else:
        alike = Counter(map(read_by, (*firsts[:edge], *firsts[-edge:])))
        alike[read_by(firsts[edge])] += len(firsts) - 2 * edge
    return tuple(Cut(count, size, extents) for (size, extents), count in alike.items())


def inputs_read(axis: tuple[Cut, ...]) -> int:
    return sum(cut.blocks * cut.all_inputs for cut in axis)
