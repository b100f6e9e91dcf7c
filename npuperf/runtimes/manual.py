"""The manual's page on the runtimes' kernels."""

from collections.abc import Iterator
from pkgutil import resolve_name
from textwrap import fill

from npuperf.runtimes.check import RUNTIMES
from npuperf.runtimes.runtime import Condition, Runtime

_INTRODUCTION = """\
# Which operators can the CPU run?

<!-- Generated from the tables in npuperf/runtimes. Refresh with: python scripts/generate_docs.py -->

An operator that [the NPU does not run](supported-operators.md) needs a kernel in the runtime. Without one, the model
[does not run](fit.md#does-it-run). These are the kernels that each runtime comes with. To add to them,
[declare your own](plugins.md#a-kernel-of-your-own). Types are the input's, unless the table says whose.
"""
_WIDTH = 120


def kernel_table() -> str:
    blocks = (block for where in RUNTIMES.values() for block in _section(resolve_name(where)))
    return _INTRODUCTION + "".join(f"\n{block}\n" for block in blocks)


def _section(runtime: Runtime) -> Iterator[str]:
    yield f"## {runtime.name[0].upper()}{runtime.name[1:]}"
    yield _paragraph(runtime.about)
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, conditions in runtime.kernels.items():
        alike.setdefault(_texts(conditions), []).append(f"`{name}`")
    unconditional = alike.pop((), [])
    if alike:
        rows = (f"| {', '.join(names)} | {'; '.join(texts)} |" for texts, names in alike.items())
        yield "\n".join(["| Operators | Need |", "|---|---|", *rows])
    if unconditional:
        yield _paragraph(f"{'These have no condition' if alike else 'It has'}: {', '.join(unconditional)}.")


def _texts(conditions: tuple[Condition, ...]) -> tuple[str, ...]:
    return tuple(condition.text.removesuffix(" for its input") for condition in conditions)


def _paragraph(text: str) -> str:
    return fill(text, _WIDTH, break_on_hyphens=False)
