"""An operator's operands by the roles that the registry gives them."""

from dataclasses import replace

from npuperf.graph import Operator, Tensor
from npuperf.ops.operands import operand, present
from npuperf.ops.registry import Roles, rule_for

_UNKNOWN = Roles()


def roles_of(operator: Operator) -> Roles:
    rule = rule_for(operator)
    return rule.roles if rule else _UNKNOWN


def maps_of(operator: Operator) -> list[Tensor]:
    return present(operator, *roles_of(operator).map_positions(len(operator.inputs)))


def ifm_of(operator: Operator) -> Tensor:
    """The first feature map."""
    return operand(operator, next(iter(roles_of(operator).map_positions(len(operator.inputs))), 0))


def kernel_of(operator: Operator) -> Tensor:
    position = roles_of(operator).kernel
    assert position is not None, f"{operator.kind} is registered with no kernel"
    return operand(operator, position)


def bias_of(operator: Operator) -> Tensor | None:
    position = roles_of(operator).bias
    return None if position is None else operator.input(position)


def kernel_zero_point_of(operator: Operator) -> Tensor | None:
    position = roles_of(operator).kernel_zero_point
    return None if position is None else operator.input(position)


def with_parameters(layer: Operator, kernel: Tensor, bias: Tensor | None) -> Operator:
    roles = roles_of(layer)
    assert roles.kernel is not None and roles.bias is not None
    inputs = [layer.input(at) for at in range(max(len(layer.inputs), roles.bias + 1))]
    inputs[roles.kernel], inputs[roles.bias] = kernel, bias
    return replace(layer, inputs=tuple(inputs))


def data_inputs(operator: Operator) -> list[tuple[int, Tensor]]:
    """Every input but the settings, with its position."""
    settings = roles_of(operator).settings
    return [(at, tensor) for at, tensor in enumerate(operator.inputs) if tensor and at not in settings]
