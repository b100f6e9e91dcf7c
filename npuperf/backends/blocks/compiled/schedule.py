"""A compiled file's commands and CPU operators as a schedule."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod

from npuperf.backends.blocks.commands import Stretch
from npuperf.backends.blocks.compiled.layers import DecodedPass, pass_name
from npuperf.backends.blocks.compiled.memory_map import buffers_of
from npuperf.backends.blocks.compiled.npu import memory_notes
from npuperf.backends.blocks.compiled.program import Decoded, holds_runs
from npuperf.backends.blocks.costing.jobs import ArrayCosts, Buses, Costing
from npuperf.backends.blocks.datapath.work import Volume
from npuperf.backends.blocks.datapath.work_kinds import kinds_of
from npuperf.backends.blocks.decoding.addresses import CACHE
from npuperf.backends.description import cpu_pass_of
from npuperf.backends.support import Objection
from npuperf.backends.support.objections import objection_to
from npuperf.graph import Operator, Tensor
from npuperf.graph.compiled import all_operators, operands_of
from npuperf.hardware import Area, Datapath
from npuperf.hardware.sizing import without_ram_size
from npuperf.hardware.validation import WorkKind
from npuperf.rewrites.batch import batch_size
from npuperf.runtimes import cpu_caveats
from npuperf.runtimes.tflite_micro.head import aligned, tensor_offsets
from npuperf.schedule import Allocated, Footprint, Job, Origin, PassShape, Schedule, ScheduledPass, Settled

_LEFT_BY_COMPILER = Objection(
    "An operator runs on the NPU if the compiler placed it there.",
    "the compiler left this one to the CPU",
    "Compile with Vela 5.2 and --show-cpu-operations, which gives its reason; older versions place fewer operators.",
)


def settled(program: Decoded, npu: Datapath, buses: Buses, arena: Area, uses_sram: bool) -> Settled:
    costing = Costing(ArrayCosts(without_ram_size(npu), buses, 1), npu)
    graph = program.graph
    passes: list[ScheduledPass] = []
    jobs: list[Job] = []
    cascades = 0
    for operator in program.steps:
        if run := program.runs.get(operator):
            first = len(passes)
            own = costing.jobs([Stretch(run.stream.issues)])
            jobs += (job.in_pass(first + job.pass_index) for job in own)
            passes += (_npu_pass(layer, at, cascades, costing.npu) for at, layer in enumerate(run.layers, first))
            cascades += max((layer.cascade for layer in run.layers), default=0)
        else:
            passes.append(_cpu_pass(operator, costing.npu))
    on_cpu = [operator for operator in all_operators(graph) if operator not in program.runs]
    timed_whole = [operator for operator in program.steps if operator not in program.runs and not holds_runs(operator)]
    offsets = _arena_offsets(program)
    npu_operators = sum(len(step.operator_types) for step in passes if not step.on_cpu)
    schedule = Schedule(
        network=graph.name,
        batch_size=batch_size(graph),
        passes=tuple(passes),
        jobs=tuple(jobs),
        allocations=tuple(_allocations(program, offsets, [step.name for step in passes], arena)),
        footprint=_footprint(program, offsets, on_cpu, arena),
        passes_before_fusing=npu_operators + sum(step.on_cpu for step in passes),
        npu_operators=npu_operators,
        cpu_operator_types=tuple(operator.type_name for operator in on_cpu),
        notes=(
            *graph.notes,
            *program.notes,
            *memory_notes(program, arena is not Area.SRAM, uses_sram),
            *cpu_caveats(timed_whole),
        ),
        origin=Origin.COMPILED,
    )
    return Settled(schedule)


def _shapes(*volumes: tuple[int, ...]) -> str:
    return " ".join("x".join(map(str, volume)) for volume in volumes)


def _npu_pass(layer: DecodedPass, index: int, cascades_before: int, npu: Datapath) -> ScheduledPass:
    name, ifms, ofm = pass_name(layer, index), _shapes(*layer.ifms), _shapes(layer.stored_ofm)
    if not layer.chain:
        return ScheduledPass(
            name, layer.operator_types, PassShape("dma", ifms, ofm, "whole", stripe_height=1), kinds=(WorkKind.COPYING,)
        )
    kernel, work = layer.chain[0], layer.chain[0].work
    shape = PassShape(
        work.engine.value,
        ifms,
        ofm,
        streaming_strategy=("cascade" if layer.cascade else "whole")
        + ("+staged weights" if layer.stages_weights else ""),
        kernel=f"{work.rows.size}x{work.columns.size}",
        micro_block=_shapes(kernel.micro_block),
        block_config_height=kernel.block.height,
        block_config_width=kernel.block.width,
        block_config_input_channels=_block_input_channels(layer, npu),
        block_config_output_channels=kernel.block.channels,
        cascade=layer.cascade and cascades_before + layer.cascade,
        stripe_height=work.ofm.height,
        encoded_weight_bytes=layer.encoded_weight_bytes + layer.scale_bytes,
    )
    byte_macs = layer.macs * max(1, work.ifm_bits // 8)
    peak_rate = npu.array.macs * (npu.array.sparse_speedup if work.sparse else 1)
    counts = layer.macs, byte_macs, byte_macs / peak_rate
    kinds = kinds_of(work, operands=len(kernel.ifms), ofm_order=kernel.ofm_order)
    map_bits = max(prod(layer.stored_ofm) * work.ofm_bits, *(prod(ifm) * work.ifm_bits for ifm in layer.ifms), 0)
    return ScheduledPass(name, layer.operator_types, shape, *counts, kinds=kinds, largest_map_bytes=map_bits // 8)


def _block_input_channels(layer: DecodedPass, npu: Datapath) -> int:
    """No register holds this: the NPU works it out."""
    kernel = layer.chain[0]
    if not kernel.work.engine.mixes_channels:
        return kernel.block.channels
    return min(kernel.work.ifm.channels, npu.array.ifm_block_channels)


def _as_volume(tensor: Tensor) -> Volume:
    *outer, width, channels = (1, 1, *tensor.shape)
    return Volume(tensor.elements // max(width * channels, 1), width, channels) if outer else Volume(1, width, channels)


def cpu_objection(operator: Operator, npu: Datapath) -> Objection:
    return objection_to(operator, npu.support) or _LEFT_BY_COMPILER


def _cpu_pass(operator: Operator, npu: Datapath) -> ScheduledPass:
    # The bodies that use the NPU are steps of their own.
    own = replace(operator, bodies=()) if holds_runs(operator) else operator
    maps = (_as_volume(tensor) for tensor in operator.inputs if tensor and not (tensor.constant or tensor.is_variable))
    return cpu_pass_of(own, cpu_objection(operator, npu), _shapes(*maps), _shapes(*map(_as_volume, operator.outputs)))


def _arena_offsets(program: Decoded) -> dict[Tensor, int]:
    """Without the tensor that stands for the cache."""
    operands = list(map(operands_of, program.runs))
    caches = {one.cache for one in operands} - {one.arena for one in operands}
    return {tensor: offset for tensor, offset in tensor_offsets(program.graph).items() if tensor not in caches}


def _allocations(program: Decoded, offsets: Mapping[Tensor, int], names: list[str], arena: Area) -> Iterator[Allocated]:
    # A cache that shares the SRAM with the arena is shown after it.
    cache_start = _arena_bytes(offsets) if arena is Area.SRAM else 0
    for buffer in buffers_of(program, offsets, names):
        area, base = (Area.SRAM, cache_start) if buffer.region_number == CACHE else (arena, 0)
        size_bytes = buffer.end - buffer.start
        yield Allocated(
            buffer.name, buffer.kind, area, base + buffer.start, size_bytes, buffer.first_pass, buffer.last_pass
        )


def _arena_bytes(offsets: Mapping[Tensor, int]) -> int:
    return max((offset + aligned(tensor.size_bytes) for tensor, offset in offsets.items()), default=0)


def _footprint(program: Decoded, offsets: Mapping[Tensor, int], on_cpu: list[Operator], arena: Area) -> Footprint:
    """What several passes or runs share is stored once."""
    working = Counter({Area.SRAM: program.cache_bytes})
    working[arena] += _arena_bytes(offsets)
    stores = {operator: operands_of(operator).constants for operator in program.runs}
    weighted = {
        (stores[operator].constant, layer.weights_origin): layer
        for operator, run in program.runs.items()
        for layer in run.layers
    }
    cpu_tensors = (tensor for operator in on_cpu for tensor in operator.inputs if tensor and tensor.constant)
    return Footprint(
        working_bytes=dict(working),
        original_weight_bytes=sum(layer.weight_count for layer in weighted.values()),
        encoded_weight_bytes=sum(layer.encoded_weight_bytes for layer in weighted.values()),
        npu_constant_bytes=sum({tensor.constant: tensor.size_bytes for tensor in stores.values()}.values()),
        cpu_constant_bytes=sum({tensor.constant: tensor.size_bytes for tensor in cpu_tensors}.values()),
        command_stream_bytes=sum(operands_of(operator).commands.size_bytes for operator in program.runs),
    )
