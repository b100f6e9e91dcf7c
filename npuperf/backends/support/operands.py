"""An operator's operands by role, so that no rule reaches an input by bare position."""

from collections.abc import Iterable

from npuperf.backends.support import kinds
from npuperf.graph import Operator, Shape, Tensor
from npuperf.ops.roles import bias_of, kernel_of, roles_of


class Operands:
    """One operator as the rules see it. Only `missing` may be asked before it is known to be empty."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.kind = operator.kind
        roles = roles_of(operator)
        maps = roles.map_positions(len(operator.inputs))
        required = {*maps, *roles.needed_settings, *(() if roles.kernel is None else (roles.kernel,))}
        self.missing = [f"input {index}" for index in sorted(required) if operator.input(index) is None]
        if not operator.outputs and operator.kind != "ASSIGN_VARIABLE":
            self.missing.append("output")
        self.ifms = self.at(maps)
        self.maps = [*self.ifms, *operator.outputs]
        self.parameters = self.at(roles.needed_settings)
        self.bias = bias_of(operator)

    def at(self, indices: Iterable[int]) -> list[Tensor]:
        """The inputs that are present at these positions."""
        return [tensor for tensor in map(self.operator.input, indices) if tensor is not None]

    @property
    def ifm(self) -> Tensor:
        return self.ifms[0]

    @property
    def ofm(self) -> Tensor:
        return self.operator.outputs[0]

    @property
    def weights(self) -> Tensor:
        return kernel_of(self.operator)

    def parameter(self, index: int = 0) -> list[int]:
        values = self.parameters[index].values()
        return [] if values is None else [int(value) for value in values.ravel()]

    def number(self, name: str, default: int = 0) -> int:
        value = self.operator.attributes.get(name)
        return default if value is None else int(value)

    @property
    def activation(self) -> str:
        return str(self.operator.attributes.get("fused_activation_function", "NONE"))

    @property
    def same_padding(self) -> bool:
        return bool(self.operator.attributes.get("padding", "SAME") == "SAME")

    @property
    def kernel(self) -> Shape:
        if self.kind in kinds.POOLS:
            return self.number("filter_height", 1), self.number("filter_width", 1)
        return plane(self.weights)

    @property
    def stride(self) -> Shape:
        return self.number("stride_h", 1), self.number("stride_w", 1)

    @property
    def dilation(self) -> Shape:
        return self.number("dilation_h_factor", 1), self.number("dilation_w_factor", 1)

    @property
    def is_padded(self) -> bool:
        """Whether a window reaches past the IFM's edge. SAME padding often adds nothing."""
        axes = zip(plane(self.ifm), self.kernel, self.stride, self.dilation, strict=True)
        return self.same_padding and any(
            (size - 1) // stride * stride + (kernel - 1) * dilation + 1 > size
            for size, kernel, stride, dilation in axes
        )


def four_dimensional(shape: Shape) -> Shape:
    return (1,) * (4 - len(shape)) + shape


def plane(tensor: Tensor) -> Shape:
    """Height and width."""
    return four_dimensional(tensor.shape)[-3:-1]


def dimensions(shape: Iterable[int]) -> str:
    return "x".join(map(str, shape)) or "scalar"
