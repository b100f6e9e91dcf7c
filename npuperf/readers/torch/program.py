"""An ExecuTorch .pte program to a compiled Graph: runs of the Ethos-U, and the CPU's kernels between them."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from mmap import mmap
from pathlib import Path
from typing import Any

from npuperf.errors import ModelError
from npuperf.graph import Constant, DType, Graph, Operator, Tensor, Toolchain
from npuperf.readers import limits
from npuperf.readers.binding import Binding, check_fixed
from npuperf.readers.flatbuffer import Table, damage_reported
from npuperf.readers.torch import cortex_m, delegate
from npuperf.readers.torch.aten import Call, restate
from npuperf.readers.torch.named_data import NamedData, program_segment

IDENTIFIER = b"ET12"
TYPES = {
    **dict(enumerate(map(DType, ["uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]))),
    11: DType.BOOL,
    12: DType.INT8,
    13: DType.UINT8,
    14: DType.INT32,
    15: DType.BFLOAT16,
    16: DType.UINT8,
    17: DType.UINT8,
    22: DType.UINT16,
    27: DType.UINT16,
    28: DType.UINT32,
    29: DType.UINT64,
    **dict.fromkeys(range(23, 27), DType.FLOAT8),
}
# The members of the schema's two unions, in its order.
VALUE_KINDS = (
    "Null",
    "Int",
    "Bool",
    "Double",
    "Tensor",
    "String",
    "IntList",
    "DoubleList",
    "BoolList",
    "TensorList",
    "OptionalTensorList",
)
INSTRUCTIONS = ("KernelCall", "DelegateCall", "MoveCall", "JumpFalseCall", "FreeCall")
_SCALARS = {"Int": "q", "Bool": "?", "Double": "d"}
_CONVERSIONS = {"quantize_per_tensor": "QUANTIZE", "dequantize_per_tensor": "DEQUANTIZE"}
_ALIGNMENT_BYTES = 16
# Where the values of a tensor lie, if they are in a .ptd file.
_EXTERNAL = 1


def read_program(data: bytes | mmap, path: Path, binding: Binding) -> Graph:
    if (found := data[4:8]) != IDENTIFIER:
        raise ModelError(
            f"it has ExecuTorch's schema {found.decode()}, and ET12 is read. Export it with ExecuTorch 1.6"
        )
    with damage_reported("ExecuTorch program"):
        named = NamedData(program := Table(data), path.parent)
        graph = _Method(program, named, binding.signature).graph(path.stem)
    check_fixed(graph, binding, "an ExecuTorch program")
    return replace(graph, file_bytes=len(data) + sum(named.external_bytes.values()))


def _payload(program: Table, reference: Table) -> bytes:
    index, is_in_segment = reference.number(1, "I"), reference.number(0, "b")
    return program_segment(program, index) if is_in_segment else bytes(program.item(3, index).array(0))


def _member(table: Table, members: tuple[str, ...], what: str) -> tuple[str, Table]:
    number = table.number(0, "B")
    if not 0 < number <= len(members):
        raise ModelError(f"it holds {what} of kind {number}, which is not known. Export it with ExecuTorch 1.6")
    return members[number - 1], table.required(1)


class _Method:
    """One execution plan: the one named, or `forward`, or else the first."""

    def __init__(self, program: Table, named: NamedData, method: str | None) -> None:
        self.named, plans = named, program.tables(1)
        by_name = {plan.text(0): plan for plan in plans}
        if method and method not in by_name:
            raise ModelError(
                f"--signature names '{method}', but it has no such method: choose from {', '.join(by_name)}"
            )
        self.plan = by_name.get(method or "forward", plans[0])
        others = [plan.text(0) for plan in plans if plan is not self.plan and plan.tables(5)[0].tables(2)]
        self.notes = []
        if others:
            self.notes.append(f"method '{self.plan.text(0)}' is timed: --signature chooses {', '.join(others)}")
        delegates = self.plan.tables(7)
        if foreign := sorted({one.text(0) for one in delegates} - {delegate.BACKEND}):
            raise ModelError(
                f"it is an ExecuTorch program for {', '.join(foreign)}, and only {delegate.BACKEND} can be timed. "
                "Pass the .pt2 file that it was made from"
            )
        specs = {spec.text(0): spec.text(1) for one in delegates for spec in one.tables(2)}
        self.payloads = [delegate.blocks_of(_payload(program, one.required(1)), specs, named) for one in delegates]
        self.set_up = delegate.set_up(specs)
        self.kernels = [one.text(0).replace("::", ".") for one in self.plan.tables(6)]
        limits.check_count(self.plan.length(2), limits.MAX_TENSORS, "values")
        self.values = [_member(one, VALUE_KINDS, "a value") for one in self.plan.tables(2)]
        # Runs take turns in one scratch, and the planned buffers follow it. Buffer 0 is not used.
        self.scratch_bytes = max(map(delegate.scratch_bytes, self.payloads), default=0)
        self.planned_sizes = self.plan.numbers(8, "q")[1:]
        start = self.scratch_bytes + -self.scratch_bytes % _ALIGNMENT_BYTES
        self.buffer_starts = dict(enumerate(accumulate(self.planned_sizes, initial=start), 1))
        self.tensors: dict[int, Tensor] = {}
        self.as_stored: dict[Tensor, Tensor] = {}
        self.written: set[int] = set(self.plan.numbers(3))

    def graph(self, name: str) -> Graph:
        inputs = self.tensors_at(self.plan.numbers(3))
        instructions = [one for chain in self.plan.tables(5) for one in chain.tables(2)]
        limits.check_count(len(instructions), limits.MAX_OPERATORS, "operators")
        operators = [new for at, one in enumerate(instructions) for new in self.instruction(at, one)]
        memory = (
            f"the firmware must provide {sum(self.planned_sizes):,} bytes of planned memory and {self.scratch_bytes:,} "
            "of scratch for the NPU, besides the runtime's own"
        )
        notes = tuple(dict.fromkeys([*self.notes, memory]))
        outputs = self.tensors_at(self.plan.numbers(4))
        stored = tuple(_with_tensors(one, self.stored) for one in operators)
        graph = Graph(name, tuple(map(self.stored, inputs)), tuple(map(self.stored, outputs)), stored, notes)
        return replace(graph, is_compiled=True, toolchain=Toolchain.EXECUTORCH, compiled_for=self.set_up)

    def stored(self, tensor: Tensor) -> Tensor:
        return self.as_stored.get(tensor, tensor)

    def tensors_at(self, indices: tuple[int, ...]) -> tuple[Tensor, ...]:
        return tuple(value for value in map(self.value, indices) if isinstance(value, Tensor))

    def value(self, index: int) -> Any:
        kind, table = self.values[index] if index >= 0 else ("Null", self.plan)
        if kind == "Tensor":
            return self.tensors.get(index) or self.tensors.setdefault(index, self.tensor(index, table))
        if kind in _SCALARS:
            return table.number(0, _SCALARS[kind])
        if kind in ("DoubleList", "BoolList"):
            return list(table.numbers(0, _SCALARS[kind.removesuffix("List")]))
        if kind.endswith("List"):
            # These hold the indices of other values.
            items = table.numbers(0, "q" if kind == "IntList" else "i")
            return [None if item < 0 or self.values[item][0].endswith("List") else self.value(item) for item in items]
        return table.text(0) if kind == "String" else None

    def tensor(self, index: int, table: Table) -> Tensor:
        name, number, place = f"value {index}", table.number(0, "b"), table.table(6)
        if number not in TYPES:
            raise ModelError(f"its {name} has type number {number}, which is not known. Export it with ExecuTorch 1.6")
        tensor = Tensor(name, limits.checked_shape(table.numbers(2), name), TYPES[number])
        if table.number(8, "b"):
            self.notes.append("open dimensions are taken at their upper bounds, for which memory is planned")
        if (extra := table.table(9)) and extra.number(2, "b") == _EXTERNAL:
            self.named.external_bytes[extra.text(1)] = tensor.size_bytes
        if place is None:
            return tensor if index in self.written else replace(tensor, constant=Constant(None))
        offset = self.buffer_starts[place.number(0, "I")] + place.number(1, "I") + (place.number(2, "I") << 32)
        if offset + tensor.size_bytes > max(self.buffer_starts.values()):
            raise ValueError("a tensor lies outside the planned memory")
        return replace(tensor, arena_offset=offset, is_variable=index not in self.written)

    def results(self, indices: tuple[int, ...]) -> tuple[Tensor, ...]:
        self.written.update(indices)
        return self.tensors_at(indices)

    def instruction(self, position: int, table: Table) -> list[Operator]:
        kind, call = _member(table, INSTRUCTIONS, "an instruction")
        if kind == "DelegateCall":
            blocks, arguments = self.payloads[call.number(0)], call.numbers(1)
            split = len(arguments) - delegate.output_count(blocks)
            inputs, outputs = self.tensors_at(arguments[:split]), self.results(arguments[split:])
            return [delegate.as_run(f"delegate {call.number(0)}", blocks, inputs, outputs)]
        if kind == "JumpFalseCall":
            self.notes.append("the program has branches or loops, and each of its instructions is timed once")
        return self.kernel(self.kernels[call.number(0)], call.numbers(1), position) if kind == "KernelCall" else []

    def kernel(self, kind: str, arguments: tuple[int, ...], position: int) -> list[Operator]:
        """The operator's own arguments come first, then the tensors that it fills, and last what it returns."""
        form, returned = self.values[arguments[-1]]
        filled = returned.numbers(0) if form == "TensorList" else arguments[-1:]
        is_new = not self.written.issuperset(filled)
        outputs = self.results(filled)
        if not outputs:
            return []
        given = [self.value(index) for index in arguments[:-1] if not (is_new and index in filled)]
        call = Call(kind, f"{kind.partition('.')[2]} {position}", given, {}, outputs)
        if call.function in _CONVERSIONS:
            return [Operator(_CONVERSIONS[call.function], (call.tensor(),), outputs, {}, call.name, kind)]
        if operator := cortex_m.restated(call):
            self.as_stored |= cortex_m.images_as_stored(call)
            return [operator]
        # The restated operators write the program's own tensors, which have their places in memory.
        places = dict(zip(restate(call), outputs, strict=True))
        made = {tensor for operator in call.operators for tensor in operator.outputs}
        copies = [
            Operator("RESHAPE", (old,), (new,), {}, call.name, kind) for old, new in places.items() if old not in made
        ]
        return [*(_with_outputs(one, places, made) for one in call.operators if one is not call.side_results), *copies]


def _with_outputs(operator: Operator, places: dict[Tensor, Tensor], made: set[Tensor]) -> Operator:
    def placed(tensor: Tensor) -> Tensor:
        """What lies between the steps of one kernel takes no memory of its own."""
        return (
            places.get(tensor) or places.setdefault(tensor, replace(tensor, constant=Constant(None)))
            if tensor in made
            else tensor
        )

    return _with_tensors(operator, placed)


def _with_tensors(operator: Operator, swap: Callable[[Tensor], Tensor]) -> Operator:
    inputs = tuple(one and swap(one) for one in operator.inputs)
    return replace(operator, inputs=inputs, outputs=tuple(map(swap, operator.outputs)))
