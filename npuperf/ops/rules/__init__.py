"""The built-in rules, one module a family."""

from npuperf.ops.rules import attention, elementwise, movement, products, recurrent, reductions, signals, sparse, tosa

__all__ = ["attention", "elementwise", "movement", "products", "recurrent", "reductions", "signals", "sparse", "tosa"]
