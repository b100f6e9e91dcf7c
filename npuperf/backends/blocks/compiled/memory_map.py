"""What lies where, and for how long. A file keeps no list of the NPU's buffers, so they are found from its accesses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count

from npuperf.backends.blocks.commands import Dma, Kernel, Region
from npuperf.backends.blocks.compiled.program import Decoded, NpuCall
from npuperf.backends.blocks.decoding import Access, AccessKind
from npuperf.backends.blocks.decoding.addresses import ARENA, CACHE, LastWriters
from npuperf.graph import Operator, Tensor
from npuperf.graph.compiled import FIRST_DATA_INPUT

FEATURE_MAP, ROLLING_BUFFER, WEIGHT_BUFFER = "feature map", "rolling buffer", "weight buffer"


@dataclass(eq=False)
class FoundBuffer:
    name: str
    kind: str
    region_number: int
    start: int
    end: int
    # Moments, which count kernels, DMAs and CPU operators.
    born: int
    dies: int
    # Whether its name is that of a tensor in the file.
    is_named: bool = False
    first_pass: int = 0
    last_pass: int = 0


def buffers_of(program: Decoded, offsets: Mapping[Tensor, int], pass_names: list[str]) -> list[FoundBuffer]:
    trace = _Trace(offsets, pass_names)
    trace.tensors(program.graph.inputs, is_write=True)
    first_pass = 0
    for operator in program.steps:
        if run := program.runs.get(operator):
            trace.npu_run(operator, run, first_pass)
        else:
            trace.passes.append(first_pass)
            trace.tensors(operator.inputs, is_write=False)
            trace.tensors(operator.outputs, is_write=True)
        first_pass += len(run.layers) if run else 1
    trace.tensors(program.graph.outputs, is_write=False)
    buffers = _merged([buffer for buffer in trace.buffers.values() if buffer not in trace.absorbed])
    for buffer in buffers:
        during = trace.passes[max(buffer.born, 0) : max(buffer.dies, 0) + 1] or [0]
        buffer.first_pass, buffer.last_pass = min(during), max(during)
    return list(_without_overlaps(buffers)) if pass_names else []


class _Trace:
    def __init__(self, offsets: Mapping[Tensor, int], pass_names: list[str]) -> None:
        self.offsets, self.pass_names = offsets, pass_names
        self.buffers: dict[object, FoundBuffer] = {}
        self.absorbed: set[FoundBuffer] = set()
        self.writers = LastWriters[FoundBuffer]()
        # The pass that is at work at each moment.
        self.passes: list[int] = []
        self._keys = count()

    @property
    def now(self) -> int:
        return len(self.passes) - 1

    def tensors(self, tensors: tuple[Tensor | None, ...], *, is_write: bool) -> None:
        for tensor in tensors:
            if tensor in self.offsets and tensor and tensor.size_bytes:
                start = self.offsets[tensor]
                access = Access(AccessKind.OFM, ARENA, start, start + tensor.size_bytes)
                if is_write or tensor not in self.buffers:
                    key = tensor if tensor not in self.buffers else next(self._keys)
                    self._write(key, tensor.name, FEATURE_MAP, access).is_named = True
                else:
                    self._read(access)

    def npu_run(self, operator: Operator, run: NpuCall, first_pass: int) -> None:
        self.tensors(operator.inputs[FIRST_DATA_INPUT:], is_write=False)
        started = self.now + 1
        for issue, accesses in zip(run.stream.issues, run.stream.accesses, strict=True):
            command, index = issue.command, issue.pass_index
            layer, number = run.layers[index], first_pass + index
            is_staging = isinstance(command, Dma) and command.source is Region.CONSTANTS and bool(layer.stripes)
            if isinstance(command, Kernel) or (isinstance(command, Dma) and not is_staging):
                self.passes.append(number)
            for access in accesses:
                if access.region_number not in (ARENA, CACHE):
                    continue
                if not access.is_write:
                    self._read(access, unwritten_since=started)
                elif is_staging:
                    kind = WEIGHT_BUFFER if layer.stages_weights else FEATURE_MAP
                    self._write((number, access.start), f"{self.pass_names[number]} (staged)", kind, access)
                else:
                    rolls = (
                        layer.cascade and index + 1 < len(run.layers) and run.layers[index + 1].cascade == layer.cascade
                    )
                    key = number, access.region_number, FEATURE_MAP
                    self._write(key, self.pass_names[number], ROLLING_BUFFER if rolls else FEATURE_MAP, access)
        for tensor in operator.outputs:
            self._name_output(tensor)

    def _name_output(self, tensor: Tensor) -> None:
        """The tensor takes over from the buffers in which the NPU wrote it."""
        if tensor not in self.offsets or not tensor.size_bytes:
            return
        start = self.offsets[tensor]
        access = Access(AccessKind.OFM, ARENA, start, start + tensor.size_bytes)
        writers = self.writers.of(access) if tensor.arena_offset is not None else []
        whole = self._write(next(self._keys) if tensor in self.buffers else tensor, tensor.name, FEATURE_MAP, access)
        whole.is_named = True
        for part in filter(None, writers):
            if access.start <= part.start and part.end <= access.end:
                whole.born = min(whole.born, part.born)
                self.absorbed.add(part)

    def _write(self, key: object, name: str, kind: str, access: Access) -> FoundBuffer:
        fresh = FoundBuffer(name, kind, access.region_number, access.start, access.end, self.now, self.now)
        buffer = self.buffers.setdefault(key, fresh)
        buffer.start, buffer.end, buffer.dies = min(buffer.start, access.start), max(buffer.end, access.end), self.now
        self.writers.write(access, buffer)
        return buffer

    def _read(self, access: Access, unwritten_since: int = 0) -> None:
        writers = list(filter(None, self.writers.of(access)))
        for buffer in writers:
            buffer.dies = self.now
        if not writers:
            self._write(next(self._keys), "input or state", FEATURE_MAP, access).born = unwritten_since


def _overlap(one: FoundBuffer, other: FoundBuffer) -> bool:
    return one.region_number == other.region_number and one.start < other.end and other.start < one.end


def _merged(buffers: list[FoundBuffer]) -> list[FoundBuffer]:
    """Buffers that overlap while both live are parts of one, such as a concatenation that several passes write."""
    merged: dict[FoundBuffer, None] = {}
    live: list[FoundBuffer] = []
    for buffer in sorted(buffers, key=lambda buffer: buffer.born):
        live = [other for other in live if other.dies > buffer.born or other.born == buffer.born]
        for other in [other for other in live if _overlap(other, buffer)]:
            if other.is_named or not buffer.is_named:
                buffer.name, buffer.kind, buffer.is_named = other.name, other.kind, other.is_named
            buffer.start, buffer.end = min(buffer.start, other.start), max(buffer.end, other.end)
            buffer.born, buffer.dies = min(buffer.born, other.born), max(buffer.dies, other.dies)
            live.remove(other)
            del merged[other]
        live.append(buffer)
        merged[buffer] = None
    return list(merged)


def _without_overlaps(buffers: list[FoundBuffer]) -> Iterator[FoundBuffer]:
    """Where a buffer takes another's room during a pass, as in work done in place, the pass shows only one of them."""
    live: list[FoundBuffer] = []
    for buffer in sorted(buffers, key=lambda buffer: (buffer.first_pass, buffer.born)):
        yield from (other for other in live if other.first_pass <= other.last_pass < buffer.first_pass)
        live = [other for other in live if other.last_pass >= buffer.first_pass]
        for other in live:
            if _overlap(other, buffer) and other.first_pass <= other.last_pass:
                if other.end - other.start > buffer.end - buffer.start and other.last_pass < buffer.last_pass:
                    buffer.first_pass = max(buffer.first_pass, other.last_pass + 1)
                else:
                    other.last_pass = min(other.last_pass, buffer.first_pass - 1)
        live.append(buffer)
    yield from (other for other in live if other.first_pass <= other.last_pass)
