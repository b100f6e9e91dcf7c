"""The built-in rules, one module a family. Upper-case kinds are TFLite's, and the others ONNX's."""

from npuperf.ops.rules import attention, elementwise, movement, products, recurrent, reductions, signals, sparse

__all__ = ["attention", "elementwise", "movement", "products", "recurrent", "reductions", "signals", "sparse"]
