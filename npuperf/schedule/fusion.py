"""Merges passes so that what lies between them never reaches memory."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from npuperf.cost.work import Engine, OutputStep
from npuperf.hardware import Datapath
from npuperf.schedule.passes import Buffer, Fusion, Pass


def fuse(passes: Sequence[Pass], kept: Collection[Buffer], npu: Datapath) -> list[Pass]:
    """`kept` buffers are seen from outside, so they stay."""
    reads = Counter(view.buffer for step in passes for view in set(step.ifms))
    writes = Counter(view.buffer for step in passes for view in step.ofms)
    fused: list[Pass] = []
    writer: dict[Buffer, int] = {}

    def sole_feeder(step: Pass, operand: int) -> int | None:
        view = step.ifms[operand]
        if view.buffer in kept or view.buffer not in writer or reads[view.buffer] > 1 or writes[view.buffer] > 1:
            return None
        feeder = fused[writer[view.buffer]]
        matches = not feeder.on_cpu and view.is_whole and feeder.repeats == step.repeats
        return writer[view.buffer] if matches and feeder.ofm.volume == view.volume == step.work.ofm else None

    for step in passes:
        merged = None
        if step.fusion is not Fusion.NONE and step.ifms and (index := sole_feeder(step, 0)) is not None:
            merged = _absorbed(fused[index], step)
        elif step.work.engine is Engine.ELEMENTWISE:
            # The chain runs where its first pass did, so every other operand must exist by then.
            index = len(fused) - 1
            operand = next((at for at in range(len(step.ifms)) if sole_feeder(step, at) == index), None)
            if operand is not None:
                merged = _chained(fused[index], step, operand, npu)
        if merged is None or index is None:
            index = len(fused)
            fused.append(step)
        else:
            fused[index] = merged
        writer.update((view.buffer, index) for view in step.ofms)
    return fused


def _joined(first: Pass, second: Pass, steps: tuple[tuple[OutputStep, ...], ...]) -> Pass:
    return replace(
        first,
        operators=tuple(dict.fromkeys(first.operators + second.operators)),
        work=replace(first.work, ofm_bits=second.work.ofm_bits, output_steps=steps),
        ofms=second.ofms,
        table=first.table or second.table,
        nn_macs=first.nn_macs + second.nn_macs,
    )


def _absorbed(feeder: Pass, step: Pass) -> Pass | None:
    if feeder.table and step.fusion is Fusion.ACTIVATION:
        return None
    *earlier, last = feeder.work.output_steps
    merged = _joined(feeder, step, (*earlier, (*last, OutputStep.TABLE) if step.table else last))
    return replace(merged, fusion=Fusion.NONE)


def _chained(feeder: Pass, step: Pass, operand: int, npu: Datapath) -> Pass | None:
    if len(feeder.work.output_steps) > npu.output.chained_operators or (feeder.table and step.table):
        return None
    others = tuple(view for view in step.ifms if view != step.ifms[operand])
    merged = _joined(feeder, step, feeder.work.output_steps + step.work.output_steps)
    return replace(merged, ifms=feeder.ifms + others, chained_ifms=feeder.chained_ifms + len(others))
