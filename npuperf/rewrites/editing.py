"""The few ways in which rewrites change a graph. Each takes time in proportion to the graph's size."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from npuperf.graph import Dialect, Graph, Operator, Tensor
from npuperf.ops.counting import blaming


def with_operators(graph: Graph, operators: Iterable[Operator]) -> Graph:
    """Returns `graph` itself if these are its own."""
    operators = tuple(operators)
    return graph if operators == graph.operators else replace(graph, operators=operators)


def substituted(graph: Graph, operators: Iterable[Operator], stand_ins: Mapping[Tensor, Tensor]) -> Graph:
    """The graph with these operators, and with each tensor replaced by its stand-in."""
    if not stand_ins:
        return with_operators(graph, operators)

    def swap(tensors: Iterable[Tensor]) -> tuple[Tensor, ...]:
        return tuple(stand_ins.get(tensor, tensor) for tensor in tensors)

    def updated(operator: Operator) -> Operator:
        inputs, outputs = tuple(t and stand_ins.get(t, t) for t in operator.inputs), swap(operator.outputs)
        is_same = inputs == operator.inputs and outputs == operator.outputs
        return operator if is_same else replace(operator, inputs=inputs, outputs=outputs)

    operators = tuple(map(updated, operators))
    return replace(graph, inputs=swap(graph.inputs), outputs=swap(graph.outputs), operators=operators)


def pruned(graph: Graph) -> Graph:
    """Without the operators whose results go nowhere. One with no outputs is there for its effect."""
    needed: set[Tensor | None] = set(graph.outputs)
    live = []
    for operator in reversed(graph.operators):
        if not operator.outputs or not needed.isdisjoint(operator.outputs):
            live.append(operator)
            needed.update(operator.inputs)
    return with_operators(graph, reversed(live))


def noted(graph: Graph, *notes: str) -> Graph:
    return replace(graph, notes=tuple(dict.fromkeys((*graph.notes, *notes))))


def is_real(tensor: Tensor) -> bool:
    """Whether it holds real numbers, as floats or quantised, and not indices, flags or handles."""
    return tensor.dtype.is_float or tensor.quantisation is not None


class Editor:
    """The operators met so far in one walk through a graph, which a rule may look back at and change."""

    def __init__(self, graph: Graph, dialect: Dialect) -> None:
        self.dialect = dialect
        self.operators: list[Operator] = []
        self._position: dict[Tensor | None, int] = {}
        self._uses = Counter([*graph.outputs, *(tensor for op in graph.operators for tensor in op.inputs)])

    def append(self, operator: Operator) -> None:
        for tensor in operator.outputs:
            self._position[tensor] = len(self.operators)
        self.operators.append(operator)

    def producer(self, tensor: Tensor | None, *kinds: str) -> Operator | None:
        operator = self.operators[self._position[tensor]] if tensor in self._position else None
        return operator if operator and operator.dialect is self.dialect and operator.kind in kinds else None

    def feeder(self, tensor: Tensor | None, *kinds: str) -> Operator | None:
        """The producer, if nothing else reads the tensor."""
        return self.producer(tensor, *kinds) if self._uses[tensor] <= 1 else None

    def swap(self, old: Operator, new: Operator) -> None:
        position = self._position[old.outputs[0]]
        self._position.update(dict.fromkeys(new.outputs, position))
        self.operators[position] = new


# A rule gives the operators that take this one's place, or None to keep it.
Rewrite = Callable[[Editor, Operator], list[Operator] | None]


def edited(graph: Graph, *rules: Rewrite, dialect: Dialect = Dialect.TFLITE) -> Graph:
    """The rules see only the operators of one dialect."""
    editor = Editor(graph, dialect)
    for operator in graph.operators:
        for new in _rewritten(editor, operator, rules) if operator.dialect is dialect else [operator]:
            editor.append(new)
    return pruned(with_operators(graph, editor.operators))


def _rewritten(editor: Editor, operator: Operator, rules: Iterable[Rewrite]) -> list[Operator]:
    with blaming(operator):
        for rule in rules:
            if (result := rule(editor, operator)) is not None:
                return result
    return [operator]
