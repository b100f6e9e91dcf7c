"""What a schedule tells its reader of a plan: the passes, the sizes and the caveats."""

from collections.abc import Iterator
from typing import Final

from npuperf.backends.blocks.costing.sharing import Split
from npuperf.backends.blocks.datapath.work import Engine, ceil_div, round_up
from npuperf.backends.blocks.datapath.work_kinds import kinds_of
from npuperf.backends.blocks.passes import Pass, View
from npuperf.backends.blocks.planning.layers import OnArray, OnNpu
from npuperf.backends.blocks.planning.plan import Plan
from npuperf.backends.blocks.planning.program import ALIGNMENT_BYTES
from npuperf.backends.blocks.planning.tiling import Tiling
from npuperf.backends.description import cpu_pass_of
from npuperf.hardware import Area
from npuperf.hardware.validation import WorkKind
from npuperf.runtimes import cpu_caveats
from npuperf.schedule import Footprint, PassShape, ScheduledPass


class Describer:
    """For one MAC array. Its plans share most of their passes, whatever the size of local RAM."""

    def __init__(self, array: OnArray, gangs: int) -> None:
        self._array, self._peak_rate, program = array, array.npu.array.macs * gangs, array.program
        self.notes: Final = (*program.graph.notes, *cpu_caveats(program.objections), *_compiler_failures(array))
        self._constants = _constants(array)
        self._on_cpu = {
            index: cpu_pass_of(step.operators[0], step.objection, _shapes(step.ifms), _shapes(step.ofms))
            for index, step in enumerate(program.passes)
            if step.objection
        }
        self._passes: dict[tuple[int, Tiling, int, str], ScheduledPass] = {}

    def passes(self, plan: Plan, layers: OnNpu, splits: dict[int, Split]) -> tuple[ScheduledPass, ...]:
        cascade_of = {index: number + 1 for number, cascade in enumerate(plan.cascades) for index in cascade.passes}
        passes = []
        for index, step in enumerate(self._array.program.passes):
            if step.objection:
                passes.append(self._on_cpu[index])
                continue
            tiling, cascade = layers.tiling(index, plan.stripe_heights[index]), cascade_of.get(index, 0)
            strategy = ("cascade" if cascade else "whole") + ("+staged weights" if plan.staging[index] else "")
            if index in splits and (split := str(splits[index])):
                strategy += f"+{split}"
            if (described := self._passes.get(key := (index, tiling, cascade, strategy))) is None:
                described = self._passes[key] = self._on_npu(index, tiling, cascade, strategy)
            passes.append(described)
        return tuple(passes)

    def _on_npu(self, index: int, tiling: Tiling, cascade: int, strategy: str) -> ScheduledPass:
        layer = self._array.layers[index]
        step, work, micro_block = layer.step, layer.work, tiling.micro_block
        shape = PassShape(
            str(work.engine),
            _shapes(step.ifms),
            _shapes(step.ofms),
            streaming_strategy=strategy,
            kernel=f"{work.rows.size}x{work.columns.size}",
            micro_block=f"{micro_block.height}x{micro_block.width}x{micro_block.channels}",
            block_config_height=tiling.block.height,
            block_config_width=tiling.block.width,
            block_config_input_channels=tiling.ifm_block.channels,
            block_config_output_channels=tiling.block.channels,
            repeats=step.repeats,
            cascade=cascade,
            stripe_height=tiling.stripe_height,
            encoded_weight_bytes=layer.stream.size_bytes,
        )
        byte_macs = round(step.nn_macs / work.rate)
        peak_rate = self._peak_rate * (self._array.npu.array.sparse_speedup if work.sparse else 1.0)
        maps = (view.buffer.volume.elements * view.buffer.element_bytes for view in (*step.ifms, *step.ofms))
        counts = step.nn_macs, byte_macs, byte_macs / peak_rate
        own = step.links[0] if step.links else step
        kinds = kinds_of(work, operands=len(own.ifms), ofm_order=step.ofm_order) + self._types_of(step)
        return ScheduledPass(step.name, _types(step), shape, *counts, kinds=kinds, largest_map_bytes=max(maps))

    def _types_of(self, step: Pass) -> tuple[WorkKind, ...]:
        """Where weights are entropy-coded, narrow ones are only small values, which take the usual path."""
        weights, is_coded = step.weights, self._array.npu.coding.weight_compression
        if any(tensor.dtype.is_float for tensor in step.operators[0].outputs):
            return (WorkKind.FLOAT,)
        is_narrow = weights is not None and weights.original_bytes < weights.original_count and not is_coded
        return (WorkKind.NARROW_WEIGHTS,) if is_narrow else ()

    def footprint(self, plan: Plan, working_bytes: dict[Area, int]) -> Footprint:
        sequencer, command_bytes = self._array.npu.sequencer, 0
        for index, layer in enumerate(self._array.layers):
            if layer.work.engine is not Engine.CPU:
                kernels = ceil_div(layer.work.ofm.height, plan.stripe_heights[index]) * len(layer.work.output_steps)
                again_bytes = sequencer.repeat_command_bytes if layer.step.repeats_in_a_row else sequencer.command_bytes
                command_bytes += kernels * (sequencer.command_bytes + (layer.step.repeats - 1) * again_bytes)
        return self._constants._replace(working_bytes=working_bytes, command_stream_bytes=command_bytes)


def _types(step: Pass) -> tuple[str, ...]:
    return tuple(operator.type_name for operator in step.operators)


def _shapes(views: tuple[View, ...]) -> str:
    return " ".join([f"{view.volume.height}x{view.volume.width}x{view.volume.channels}" for view in views])


def _compiler_failures(array: OnArray) -> Iterator[str]:
    most = array.habits.most_channels
    for step in array.program.passes:
        if step.weights and 0 < most < step.work.ifm.channels:
            yield (
                f"Vela 5.2.0 fails to compile {step.name}, which has {step.work.ifm.channels:,} inputs: "
                f"pool before it, or split it, to {most:,} at most"
            )


def _constants(array: OnArray) -> Footprint:
    """The part of the footprint that no plan changes. What several passes share is stored once."""
    passes = array.program.passes
    weighted = [(layer.step.weights, layer) for layer in array.layers if layer.step.weights]
    streams = {weights: layer.stream for weights, layer in weighted}
    # Passes that share weights share scales too only if they are quantised alike.
    scales = {
        (weights, *[tensor.quantisation for tensor in layer.step.operators[0].outputs]): layer.stream.scale_bytes
        * weights.copies
        for weights, layer in weighted
    }
    encoded_bytes = sum(stream.encoded_bytes * weights.copies for weights, stream in streams.items())
    buffers = {view.buffer for step in passes if not step.on_cpu for view in step.ifms if view.buffer.is_constant}
    tables = {step.table for step in passes if step.table}
    cpu_tensors = {
        tensor.constant: tensor.size_bytes
        for operator in array.program.objections
        for tensor in operator.inputs
        if tensor and tensor.constant
    }
    return Footprint(
        working_bytes={},
        original_weight_bytes=sum(weights.original_bytes for weights in streams),
        weight_count=sum(weights.original_count for weights in streams),
        encoded_weight_bytes=encoded_bytes,
        npu_constant_bytes=encoded_bytes
        + sum(scales.values())
        + sum(round_up(buffer.volume.elements * buffer.element_bytes, ALIGNMENT_BYTES) for buffer in buffers)
        + sum(table.size_bytes for table in tables),
        cpu_constant_bytes=sum(cpu_tensors.values()),
        command_stream_bytes=0,
    )
