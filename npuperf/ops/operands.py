"""Reaches an operator's inputs, with an error that names the operator when one is not there."""

from collections.abc import Iterable
from math import prod
from typing import Any

from npuperf.errors import ModelError
from npuperf.graph import Operator, Tensor

# Every position, and every one after the first, of an operator with any number of inputs.
ALL = range(2**31)
AFTER_FIRST = ALL[1:]


def describe(operator: Operator) -> str:
    return f"{operator.type_name} '{operator.name}'"


def operand(operator: Operator, index: int) -> Tensor:
    tensor = operator.input(index)
    if tensor is None:
        raise ModelError(f"{describe(operator)} has too few inputs: input {index} is missing. Export the model again")
    return tensor


def operands(operator: Operator, number: int) -> list[Tensor]:
    return [operand(operator, index) for index in range(number)]


def present(operator: Operator, *indices: int) -> list[Tensor]:
    """Those of these inputs that are given."""
    return [tensor for tensor in map(operator.input, indices) if tensor is not None]


def known_values(operator: Operator, index: int) -> list[Any] | None:
    """A small constant input as a flat list, or None if it is left out or only known at run time."""
    tensor = operator.input(index)
    values = tensor.values() if tensor else None
    return None if values is None else list(values.ravel().tolist())


def input_elements(operator: Operator) -> int:
    return operand(operator, 0).elements


def output_elements(operator: Operator) -> int:
    return operator.outputs[0].elements


def total_bytes(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.size_bytes for tensor in tensors)


def rows(tensor: Tensor) -> int:
    """How many vectors lie along the last axis."""
    return prod(tensor.shape[:-1])


class NotKnownError(Exception):
    """A shape rule needs a value that only exists when the network runs."""


def needed_values(operator: Operator, index: int) -> list[Any]:
    operand(operator, index)
    values = known_values(operator, index)
    if values is None:
        raise NotKnownError
    return values


def require(condition: object, expectation: str) -> None:
    if not condition:
        raise ValueError(expectation)
