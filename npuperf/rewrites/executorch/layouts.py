"""Where ExecuTorch's transposes stay, as learnt from the graphs that it gives.

It wraps each convolution and pool in a transpose to channels-last and one back, and then cancels those that meet. They
meet along a chain with no branches, and around arithmetic that has such operators on every side.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import prod

from npuperf.graph import Graph, Operator, Tensor
from npuperf.graph.kinds import onnx
from npuperf.ops.roles import data_inputs

_WINDOWS = onnx("Conv ConvTranspose MaxPool AveragePool Resize")
_RESHAPES = onnx("Reshape Flatten Squeeze Unsqueeze")
_FUNCTIONS = onnx("""
    Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Clip Cos Cosh Dropout Elu Erf Exp Expm1 Floor Gelu HardSigmoid
    HardSwish Identity Log Log1p Neg Reciprocal Relu Round Selu Sigmoid Sin Sinh Sqrt Swish Tan Tanh
""")
_REDUCTIONS = onnx("ReduceMax ReduceMean ReduceMin ReduceSum")
_PARTS = onnx("Concat Slice Split")
_ARITHMETIC = onnx("Add Div LeakyRelu Max Min Mul Pow Sub")
_COMPOSITES = onnx("BatchNormalization LayerNormalization LogSoftmax PRelu Softmax")
_PASSABLE = _FUNCTIONS | _REDUCTIONS | _ARITHMETIC | _COMPOSITES
TO_CHANNELS_LAST, TO_CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
_OF_A_SEQUENCE = (0, 2, 1)


def _maps(operator: Operator) -> list[Tensor]:
    return [tensor for _, tensor in data_inputs(operator) if not tensor.is_constant]


def _has_layouts(tensor: Tensor) -> bool:
    """With one channel, or one position, it lies the same with its channels first or last."""
    return prod(tensor.shape[2:]) > 1 and tensor.shape[1] > 1


def _works_in_any_layout(operator: Operator, is_1_4: bool) -> bool:
    is_simple = operator.key in _FUNCTIONS | _REDUCTIONS | _PARTS | _ARITHMETIC
    border = operator.attributes.get("mode", "constant") if operator.kind == "Pad" else None
    if is_1_4:
        return (is_simple or border not in (None, "constant")) and all(len(one.shape) == 4 for one in operator.outputs)
    ranks = {len(tensor.shape) for tensor in (*_maps(operator), *operator.outputs) if _has_layouts(tensor)}
    return (is_simple or border == "constant" or operator.key in _COMPOSITES) and ranks in ({3}, {4})


def _transposes(operator: Operator | None, permutation: tuple[int, ...]) -> bool:
    """Whether it has this transpose on the side that faces the arithmetic. None stands for the caller."""
    if operator is None:
        return False
    return operator.key in _WINDOWS or tuple(operator.attributes.get("perm", ())) in (permutation, _OF_A_SEQUENCE)


class Layouts:
    def __init__(self, graph: Graph) -> None:
        self._is_1_4 = graph.executorch_version == (1, 4)
        self._producers = {tensor: operator for operator in graph.operators for tensor in operator.outputs}
        self._readers: dict[Tensor, list[Operator | None]] = defaultdict(list, {one: [None] for one in graph.outputs})
        for operator in graph.operators:
            for tensor in dict.fromkeys(_maps(operator)):
                self._readers[tensor].append(operator)
        self._enclosed = {one for group in self._groups(graph) if self._is_enclosed(group) for one in group}
        # The flattening of an image into tokens, and the operators that its transpose is moved past.
        passed = {one: self._passed_by_transpose(one) for one in graph.operators if self._makes_tokens(one)}
        self._flattened_plain = {one for one, others in passed.items() if others}
        self._before_transpose = {other for others in passed.values() for other in others}

    def taken_plain(self, operator: Operator) -> list[Tensor]:
        """The inputs that reach the operator in PyTorch's layout, whatever it would like."""
        if operator in self._enclosed or operator in self._before_transpose:
            return []
        if operator in self._flattened_plain:
            return _maps(operator)
        return [tensor for tensor in _maps(operator) if not self._is_handed_on(tensor, operator)]

    def is_transposed_as_image(self, sequence: Tensor) -> bool:
        """The result of a 1-D window in 1.4. Later, of a dense layer, which is written as a convolution."""
        origin = self._origin(sequence)
        if origin is None or self._is_1_4:
            return origin is not None and origin.key in _WINDOWS
        layer = self._origin(_maps(origin)[0]) if origin.kind == "Transpose" and _maps(origin) else None
        return layer is not None and layer.kind == "Gemm" and sequence.shape[0] == 1

    def feeds_windows(self, tensor: Tensor) -> bool:
        return all(reader and reader.key in _WINDOWS for reader in self._readers[tensor])

    def _is_handed_on(self, tensor: Tensor, operator: Operator) -> bool:
        readers = self._readers[tensor]
        if _transposes(operator, TO_CHANNELS_LAST) and not self._enclosed.isdisjoint(readers):
            return True
        if self._is_transposed_next(tensor):
            return True
        if operator.kind == "Concat" or (operator.key in _ARITHMETIC and len(_maps(operator)) > 1):
            # A transpose goes through these only if every operand has one of its own.
            return all(len(self._readers[one]) == 1 and self._follows_transpose(one) for one in _maps(operator))
        if operator.key in _FUNCTIONS and self._readers[operator.outputs[0]] == [None] and not self._is_1_4:
            # An activation that ends the network comes after the last transpose.
            return False
        is_one_step = operator.key in _FUNCTIONS | _REDUCTIONS or (operator.kind == "LeakyRelu" and not self._is_1_4)
        return len(readers) == 1 and (is_one_step or operator.kind in ("Gemm", "MatMul"))

    def _is_transposed_next(self, tensor: Tensor) -> bool:
        """By every reader, and perhaps after reshapes."""
        waiting = list(self._readers[tensor])
        while waiting:
            reader = waiting.pop()
            if reader and reader.key in _RESHAPES:
                waiting += self._readers[reader.outputs[0]]
            elif not reader or not (reader.key in _WINDOWS or reader.kind == "Transpose"):
                return False
        return True

    def _makes_tokens(self, operator: Operator) -> bool:
        if self._is_1_4 or operator.key not in _RESHAPES or not (images := _maps(operator)):
            return False
        readers = self._readers[operator.outputs[0]]
        swaps = [reader and tuple(reader.attributes.get("perm", ())) for reader in readers] == [_OF_A_SEQUENCE]
        return swaps and len(images[0].shape) == 4 and images[0].shape[:2] == operator.outputs[0].shape[:2]

    def _passed_by_transpose(self, flatten: Operator) -> set[Operator]:
        """The transpose to tokens moves on through their norm, and so meets no other, unless a sum lies in its way."""
        (tokens,) = (one.outputs[0] for one in self._readers[flatten.outputs[0]] if one)
        passed, made, waiting = set[Operator](), {tokens}, [tokens]
        while waiting:
            for reader in self._readers[waiting.pop()]:
                if reader and reader.key in _PASSABLE and reader not in passed and made.issuperset(_maps(reader)):
                    passed.add(reader)
                    made.update(reader.outputs)
                    waiting += reader.outputs
        ends = {reader for tensor in made - {tokens} for reader in self._readers[tensor]} - passed
        has_arithmetic = any(one.key not in _FUNCTIONS for one in passed)
        return passed if has_arithmetic and all(one and one.kind in ("Gemm", "Transpose") for one in ends) else set()

    def _is_shuffle(self, operator: Operator | None) -> bool:
        """A split of the channels that a transpose follows, which then stands for both transposes."""
        if self._is_1_4 or operator is None or operator.kind != "Reshape":
            return False
        return len(operator.outputs[0].shape) == 5 and self._is_transposed_next(operator.outputs[0])

    def _follows_transpose(self, tensor: Tensor) -> bool:
        return (origin := self._origin(tensor)) is not None and (origin.key in _WINDOWS or origin.kind == "Transpose")

    def _origin(self, tensor: Tensor) -> Operator | None:
        while (producer := self._producers.get(tensor)) and producer.key in _FUNCTIONS and _maps(producer):
            tensor = _maps(producer)[0]
        return producer

    def _neighbours(self, operator: Operator) -> tuple[list[Operator | None], list[Operator | None]]:
        inputs, outputs = (
            [one for one in side if self._is_1_4 or _has_layouts(one)] for side in (_maps(operator), operator.outputs)
        )
        return list(map(self._producers.get, inputs)), [reader for one in outputs for reader in self._readers[one]]

    def _groups(self, graph: Graph) -> Iterator[set[Operator]]:
        """Operators on images or sequences that work in any layout, and that hand their results to one another."""
        left = {one for one in graph.operators if _works_in_any_layout(one, self._is_1_4)}
        while left:
            group, reached = set(), [left.pop()]
            while reached:
                group.add(operator := reached.pop())
                joined = {one for side in self._neighbours(operator) for one in side if one and one in left}
                left -= joined
                reached += joined
            yield group

    def _is_enclosed(self, group: set[Operator]) -> bool:
        for operator in group:
            before, after = self._neighbours(operator)
            if not all(one in group or _transposes(one, TO_CHANNELS_FIRST) for one in before):
                return False
            if not all(one in group or _transposes(one, TO_CHANNELS_LAST) or self._is_shuffle(one) for one in after):
                return False
        return True
