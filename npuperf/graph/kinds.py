"""Names for the kinds of operator. A name means something only in its dialect: TOSA's ADD is not TFLite's."""

from enum import StrEnum
from typing import NamedTuple


class Dialect(StrEnum):
    # The one that back ends read. The others are converted to it.
    TFLITE = "tflite"
    ONNX = "onnx"
    TOSA = "tosa"
    ATEN = "aten"

    def kinds(self, names: str) -> "Kinds":
        """The kinds with these names, which spaces divide."""
        return frozenset(Kind(self, name) for name in names.split())


class Kind(NamedTuple):
    dialect: Dialect
    name: str


Kinds = frozenset[Kind]

tflite = Dialect.TFLITE.kinds
onnx = Dialect.ONNX.kinds
tosa = Dialect.TOSA.kinds
aten = Dialect.ATEN.kinds
