"""A compiled file keeps no names of layers, so for a comparison its passes take those of the other side."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from math import prod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from npuperf.explore.saved import SavedPass

Passes = Sequence["SavedPass"]


def with_shared_names(befores: Passes, afters: Passes) -> tuple[Passes, Passes]:
    if is_nameless(afters):
        return befores, _named_after(afters, befores)
    return _named_after(befores, afters) if is_nameless(befores) else befores, afters


def is_nameless(passes: Passes) -> bool:
    """A debug database leaves only a few copies without names."""
    made_up = [one.name.endswith(f"@{index}") for index, one in enumerate(passes) if one.placement == "NPU"]
    return any(made_up) and all(made_up)


def _work(one: "SavedPass") -> tuple[str, int, int]:
    """What a layer keeps, however it is reshaped and scheduled."""
    sizes = one.ofm_shape.partition(" ")[0].split("x")
    return one.placement, one.nn_macs, prod(int(size) for size in sizes if size.isdecimal())


def _named_after(nameless: Passes, named: Passes) -> Passes:
    """Passes are matched in order. Those between two matches share out the names that are left between them."""
    passes = list(nameless)
    matcher = SequenceMatcher(None, list(map(_work, nameless)), list(map(_work, named)), autojunk=False)
    for _, start, end, other_start, other_end in matcher.get_opcodes():
        for index in range(start, end if other_end > other_start else start):
            twin = named[other_start + (index - start) * (other_end - other_start) // (end - start)]
            if twin.placement == passes[index].placement == "NPU":
                passes[index] = passes[index].model_copy(update={"name": twin.name, "operators": twin.operators})
    return passes
