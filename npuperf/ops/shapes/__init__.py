"""Shape rules for TFLite's operators. ONNX's come from the onnx package's own inference."""

from npuperf.ops.shapes import layers, layout

__all__ = ["layers", "layout"]
