"""The built-in rules, one module a family. Upper-case kinds are TFLite's, and the others ONNX's."""

from npuperf.ops.rules import elementwise, products, recurrent

__all__ = ["elementwise", "products", "recurrent"]
