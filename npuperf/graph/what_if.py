"""Changes to a model that the user asks to have estimated, without making them."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from npuperf.errors import NpuperfError
from npuperf.graph.whole_numbers import whole_number

TWO_OF_FOUR = "2:4"
MAX_BATCH = 65536


class WhatIf(NamedTuple):
    """None leaves the model as it is."""

    batch: int | None = None
    weight_bits: int | None = None
    # `2:4`, or the share of weights that are zero.
    sparsity: str | float | None = None

    @staticmethod
    def of(**asked: object) -> "WhatIf":
        return WhatIf(**{name: PARSERS[name](value) for name, value in asked.items() if value is not None})

    def __bool__(self) -> bool:
        return self != WhatIf()


def _whole(value: Any, most: int, usage: str) -> int:
    """From an integer of any library, or from text."""
    with suppress(NpuperfError):
        value = whole_number(value, "it")
    match = re.fullmatch(r"(\d{1,9})(\.0*)?", str(value).strip(), re.ASCII)
    if not match or not 1 <= int(match[1]) <= most:
        raise NpuperfError(usage.format(value=value, most=most))
    return int(match[1])


def _sparsity(value: object) -> str | float:
    text = str(value).strip()
    if text == TWO_OF_FOUR:
        return text
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(%?)", "0" if text.lower() == "none" else text, re.ASCII)
    if not match or (share := float(match[1]) / (100 if match[2] else 1)) >= 1:
        raise NpuperfError(f"sparsity {value}: write 2:4, or a share of zeros below 1, as in 0.8 or 80%")
    return share


PARSERS: dict[str, Callable[[object], Any]] = {
    "batch": lambda value: _whole(value, MAX_BATCH, "batch {value}: give a whole number from 1 to {most:,}"),
    "weight_bits": lambda value: _whole(
        value, 8, "weight bits {value}: give a whole number from 1 to {most}; for 16 use --precision fp16"
    ),
    "sparsity": _sparsity,
}
