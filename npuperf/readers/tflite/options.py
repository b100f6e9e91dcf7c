"""A TFLite operator's options as attributes, under the schema's field names."""

import re
from functools import cache
from typing import Any

import tflite

from npuperf.readers.limits import MAX_TENSORS

# The fields that hold an enumeration, which is given by name.
_ENUMERATIONS = {
    "fused_activation_function": tflite.ActivationFunctionType,
    "padding": tflite.Padding,
    "mode": tflite.MirrorPadMode,
    "combiner": tflite.CombinerType,
    "weights_format": tflite.FullyConnectedOptionsWeightsFormat,
    "kernel_type": tflite.LSTMKernelType,
}


def numbers(vector: Any, limit: int = MAX_TENSORS) -> tuple[Any, ...]:
    """The generated accessors give 0 for a vector that is left out."""
    return () if isinstance(vector, int) else tuple(vector[: limit + 1].tolist())


def text(string: bytes | None) -> str:
    return (string or b"")[:4096].decode(errors="replace")


@cache
def names_of(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


@cache
def option_fields(options: type) -> dict[str, str]:
    """Each field's name in the schema, with the generated method that reads it."""
    methods = [name for name, member in vars(options).items() if callable(member) and name[0].isupper()]
    vectors = [name.removesuffix("AsNumpy") for name in methods if name.endswith("AsNumpy")]
    helpers = {"Init", *(vector + suffix for vector in vectors for suffix in ("AsNumpy", "Length", "IsNone"))}
    return {
        re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower(): f"{name}AsNumpy" if name in vectors else name
        for name in methods
        if name not in helpers
    }


def read_options(operator: tflite.Operator) -> dict[str, Any]:
    table, name = operator.BuiltinOptions(), names_of(tflite.BuiltinOptions).get(operator.BuiltinOptionsType(), "NONE")
    if table is None:
        # The first union is full, so newer operators keep their options in a second.
        table = operator.BuiltinOptions2()
        name = names_of(tflite.BuiltinOptions2).get(operator.BuiltinOptions2Type(), "NONE")
    if table is None or name == "NONE":
        return {}
    options_type: type = getattr(tflite, name)
    options = options_type()
    options.Init(table.Bytes, table.Pos)
    attributes = {}
    for field, method in option_fields(options_type).items():
        value = getattr(options, method)()
        if method.endswith("AsNumpy"):
            value = numbers(value)
        elif isinstance(value, bytes):
            value = text(value)
        elif field in _ENUMERATIONS:
            value = names_of(_ENUMERATIONS[field]).get(value, str(value))
        attributes[field] = value
    return attributes
