"""An operator's operands by role, so that no rule reaches an input by bare position."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from npuperf.graph import Operator, Shape, Tensor
from npuperf.schedule.support import kinds


@dataclass(frozen=True)
class Positions:
    """Where each role is among a kind's inputs."""

    # None: every input is a feature map.
    maps: tuple[int, ...] | None = (0,)
    weights: int | None = None
    bias: int | None = None
    # Axes, paddings and the like, whose values decide what the NPU is told to do.
    parameters: tuple[int, ...] = ()
    # Other inputs that must be there.
    others: tuple[int, ...] = ()

    @cached_property
    def required(self) -> tuple[int, ...]:
        weights = () if self.weights is None else (self.weights,)
        return (*((0,) if self.maps is None else self.maps), *weights, *self.parameters, *self.others)


_BINARY = kinds.ARITHMETIC | kinds.COMPARISONS | {"BATCH_MATMUL", "DIV", "GATHER", "LOGICAL_AND", "LOGICAL_OR"}
_ONE_PARAMETER = kinds.REDUCTIONS | kinds.BOOLEAN_REDUCTIONS | kinds.PADS | {"REVERSE_V2", "TILE", "TRANSPOSE"}
_UNARY = Positions()
POSITIONS = {
    **dict.fromkeys(_BINARY, Positions(maps=(0, 1))),
    **dict.fromkeys(_ONE_PARAMETER, Positions(parameters=(1,))),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), Positions(weights=1, bias=2)),
    **dict.fromkeys(("CONCATENATION", "PACK"), Positions(maps=None)),
    **dict.fromkeys(("SELECT", "SELECT_V2"), Positions(maps=(0, 1, 2))),
    "ASSIGN_VARIABLE": Positions(maps=(1,), others=(0,)),
    "PADV2": Positions(parameters=(1, 2)),
    "PRELU": Positions(others=(1,)),
    "READ_VARIABLE": Positions(maps=(), others=(0,)),
    "SCATTER_ND": Positions(maps=(0, 1), parameters=(0, 2)),
    "SLICE": Positions(parameters=(1, 2)),
    "SPLIT": Positions(maps=(1,), parameters=(0,)),
    "SPLIT_V": Positions(parameters=(2,), others=(1,)),
    "STRIDED_SLICE": Positions(parameters=(1, 2, 3)),
    "TRANSPOSE_CONV": Positions(maps=(2,), weights=1, bias=3),
    "VAR_HANDLE": Positions(maps=()),
}


class Operands:
    """One operator as the rules see it. Only `missing` may be asked before it is known to be empty."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.kind = operator.kind
        self.positions = positions = POSITIONS.get(operator.kind, _UNARY)
        self.missing = [f"input {index}" for index in positions.required if operator.input(index) is None]
        if not operator.outputs and operator.kind != "ASSIGN_VARIABLE":
            self.missing.append("output")
        self.ifms = self.at(range(len(operator.inputs)) if positions.maps is None else positions.maps)
        self.maps = [*self.ifms, *operator.outputs]
        self.parameters = self.at(positions.parameters)
        self.bias = None if positions.bias is None else operator.input(positions.bias)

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
        assert self.positions.weights is not None
        return self.at([self.positions.weights])[0]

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
