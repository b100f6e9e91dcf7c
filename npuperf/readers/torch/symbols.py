"""Sizes that an export leaves open. They are written as SymPy expressions, which are parsed and never run."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from npuperf.errors import ModelError
from npuperf.readers.binding import Binding, check_known
from npuperf.readers.torch.archive import Json

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("Integer", "TruncToInt"), int),
    **dict.fromkeys(("ToFloat", "TruncToFloat"), float),
    **dict.fromkeys(("FloorDiv", "CleanDiv"), operator.floordiv),
    **dict.fromkeys(("Mod", "PythonMod"), operator.mod),
    **dict.fromkeys(("Rational", "IntTrueDiv", "FloatTrueDiv"), operator.truediv),
    **dict.fromkeys(("Pow", "PowByNatural", "FloatPow"), math.pow),
    **dict.fromkeys(("floor", "FloorToInt"), math.floor),
    **dict.fromkeys(("ceiling", "CeilToInt"), math.ceil),
    "Add": lambda *terms: sum(terms),
    "CeilDiv": lambda left, right: -(-left // right),
    "Float": float,
    "Max": max,
    "Min": min,
    "Mul": lambda *factors: math.prod(factors),
    "OpaqueUnaryFn_sqrt": math.sqrt,
    "RoundToInt": round,
}


class UnboundError(Exception):
    """The size depends on a symbol that has no value, such as the length of a selection."""


@lru_cache(maxsize=4096)
def _parsed(expression: str) -> ast.expr:
    try:
        return ast.parse(expression, mode="eval").body
    except (SyntaxError, MemoryError, RecursionError):
        raise ValueError("a size is no expression") from None


def _evaluated(node: ast.expr, values: Mapping[str, int]) -> Any:
    if not isinstance(node, ast.Call):
        return ast.literal_eval(node)
    name, arguments = ast.unparse(node.func), [_evaluated(argument, values) for argument in node.args]
    if name == "Symbol":
        if arguments[0] not in values:
            raise UnboundError
        return values[arguments[0]]
    if name not in _FUNCTIONS:
        raise ModelError(f"one of its sizes uses {name}, which is not known. Export it with fixed shapes")
    # Only numbers go on, so that no expression can build a huge string.
    return _FUNCTIONS[name](*(float(one) if not isinstance(one, int) else one for one in arguments))


def number(stored: Json, values: Mapping[str, int]) -> Any:
    """A SymInt or SymFloat."""
    if "as_expr" not in stored:
        (value,) = stored.values()
        return value
    return _evaluated(_parsed(stored["as_expr"]["expr_str"]), values)


def symbols_in(size: Json) -> list[str]:
    nodes = ast.walk(_parsed(size["as_expr"]["expr_str"])) if "as_expr" in size else ()
    calls = (node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "Symbol")
    return sorted({ast.literal_eval(call.args[0]) for call in calls})


def _solve(size: Json, wanted: int, values: dict[str, int]) -> None:
    """An input's size may only be a multiple of one symbol, plus a number."""
    unknown = [symbol for symbol in symbols_in(size) if symbol not in values]
    if len(unknown) == 1:
        base, next_up = (number(size, values | {unknown[0]: trial}) for trial in (0, 1))
        with suppress(ZeroDivisionError):
            values[unknown[0]] = int((wanted - base) // (next_up - base))


def bound_symbols(inputs: Mapping[str, list[Json]], binding: Binding) -> tuple[dict[str, int], list[str]]:
    """A value for each symbol in the inputs' sizes, and notes. Those that are not set keep the example's."""
    symbols = {symbol for sizes in inputs.values() for size in sizes for symbol in symbols_in(size)}
    batches = [sizes[0] for sizes in inputs.values() if len(sizes) > 1 and symbols_in(sizes[0])]
    check_known(binding.input_shapes, set(inputs), "--input-shape", "input")
    check_known(binding.dims, symbols | ({"batch"} if batches else set()), "--dim", "open dimension")
    values = {symbol: size for symbol, size in binding.dims.items() if symbol in symbols}
    for name, shape in binding.input_shapes.items():
        for size, wanted in zip(inputs[name], shape, strict=False):
            _solve(size, wanted, values)
    for size in batches if "batch" in binding.dims else ():
        _solve(size, binding.dims["batch"], values)
    unset = symbols - set(values)
    for size in (size for sizes in inputs.values() for size in sizes if "as_expr" in size):
        _solve(size, size["as_expr"]["hint"]["as_int"], values)

    notes = []
    for name, sizes in inputs.items():
        shape = tuple(int(number(size, values)) for size in sizes)
        written = "x".join(map(str, shape))
        if tuple(binding.input_shapes.get(name, shape)) != shape:
            raise ModelError(
                f"input '{name}' was exported so that it must be {written} here. "
                "Export it again with that shape, or with dynamic_shapes"
            )
        if any(unset.intersection(symbols_in(size)) for size in sizes):
            notes.append(
                f"input '{name}' is open, and has its example's shape: set it with --input-shape {name}={written}"
            )
    return values, notes
