"""Merges passes so that what lies between them never reaches memory."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from npuperf.backends.blocks.abilities import Abilities
from npuperf.backends.blocks.datapath.work import Engine, OutputStep
from npuperf.backends.blocks.passes import Buffer, Fusion, Pass, View


class _Links:
    """Which maps go from one pass to one other, and are seen by nothing else."""

    def __init__(self, passes: Sequence[Pass], kept: Collection[Buffer]) -> None:
        reads = Counter(view.buffer for step in passes for view in set(step.ifms))
        writes = Counter(view.buffer for step in passes for view in step.ofms)
        self._read_once = {buffer for buffer, count in reads.items() if count == 1} - set(kept)
        self._private = {buffer for buffer in self._read_once if writes[buffer] == 1}

    def feeds(self, feeder: Pass, step: Pass, view: View) -> bool:
        if feeder.on_cpu or view.buffer not in self._private or feeder.ofm != view:
            return False
        is_in_order = feeder.ofm_order == "HWC" and feeder.repeats == step.repeats
        return is_in_order and view.is_whole and view.volume == step.work.ofm

    def fill(self, feeders: Sequence[Pass], view: View) -> bool:
        """Whether one operator writes all of this view, in a shape or an order of its own, or a phase at a time."""
        if not feeders or view.buffer not in self._read_once or view != View.of(view.buffer):
            return False
        return not feeders[0].on_cpu and (view.buffer in self._private or all(map(_is_phase, feeders)))


def _is_phase(step: Pass) -> bool:
    is_upscaling = step.operators[0].kind in ("RESIZE_BILINEAR", "TRANSPOSE_CONV")
    return is_upscaling and step.work.has_weights and not step.ofm.is_whole


def absorbed(passes: Sequence[Pass], kept: Collection[Buffer]) -> list[Pass]:
    """Activations and copies join the passes that feed them. `kept` buffers are seen from outside, so they stay."""
    links = _Links(passes, kept)
    fused: list[Pass] = []
    writers: dict[Buffer, list[int]] = defaultdict(list)
    for step in passes:
        indices = writers[step.ifms[0].buffer] if step.fusion is not Fusion.NONE and step.ifms else []
        if merged := indices and _absorbed([fused[index] for index in indices], step, links):
            for index, feeder in zip(indices, merged, strict=True):
                fused[index] = feeder
        else:
            indices = [len(fused)]
            fused.append(step)
        for view in step.ofms:
            writers[view.buffer] += indices
    return fused


def chained(passes: Sequence[Pass], kept: Collection[Buffer], npu: Abilities) -> list[Pass]:
    """Elementwise operators join the pass that runs just before them, as far as the output stage can chain them."""
    if not npu.chained_operators:
        return list(passes)
    links = _Links(passes, kept)
    fused: list[Pass] = []
    for step in passes:
        operands = step.ifms if fused and step.work.engine is Engine.ELEMENTWISE else ()
        view = next((view for view in operands if links.feeds(fused[-1], step, view)), None)
        if view and (merged := _chained(fused[-1], step, view, npu)):
            fused[-1] = merged
        elif fused and _is_order_of_arithmetic(fused[-1], step) and links.feeds(fused[-1], step, step.ifms[0]):
            fused[-1] = _with_output_of(fused[-1], step)
        else:
            fused.append(step)
    return fused


def _is_order_of_arithmetic(feeder: Pass, step: Pass) -> bool:
    """An elementwise pass that is in no chain can write its channels in front of its columns."""
    is_alone = feeder.work.engine is Engine.ELEMENTWISE and not feeder.links
    return is_alone and step.fusion is Fusion.REORDER and step.ofm_order in ("HCW", "CHW")


def _joined(first: Pass, second: Pass, steps: tuple[tuple[OutputStep, ...], ...]) -> Pass:
    return replace(
        first,
        operators=tuple(dict.fromkeys(first.operators + second.operators)),
        work=first.work._replace(ofm_bits=second.work.ofm_bits, output_steps=steps),
        ofms=second.ofms,
        table=first.table or second.table,
        nn_macs=first.nn_macs + second.nn_macs,
    )


def _absorbed(feeders: list[Pass], step: Pass, links: _Links) -> list[Pass]:
    """The feeders with the step's work in them; or nothing, if it needs a pass of its own."""
    if not all(_can_take(feeder, step) for feeder in feeders):
        return []
    if links.feeds(feeders[0], step, step.ifms[0]):
        return [_with_output_of(feeders[0], step)]
    if not links.fill(feeders, step.ifms[0]):
        return []
    if step.fusion is Fusion.ACTIVATION and step.ofm == View.of(step.ofm.buffer):
        targets = [feeder.ofm._replace(buffer=step.ofm.buffer) for feeder in feeders]
    elif step.fusion is Fusion.COPY and all(map(_is_phase, feeders)):
        targets = [_spread(feeder.ofm, step.ofm) for feeder in feeders]
    else:
        return []
    return [replace(_with_output_of(feeder, step), ofms=(ofm,)) for feeder, ofm in zip(feeders, targets, strict=True)]


def _can_take(feeder: Pass, step: Pass) -> bool:
    match step.fusion:
        case Fusion.ACTIVATION:
            return not feeder.table
        case Fusion.CONVERSION:
            return not feeder.table and feeder.work.has_weights
        case Fusion.REORDER:
            return feeder.work.engine is not Engine.ELEMENTWISE and not feeder.operation.startswith("RESIZE")
    return True


def _with_output_of(feeder: Pass, step: Pass) -> Pass:
    *earlier, last = feeder.work.output_steps
    merged = _joined(feeder, step, (*earlier, (*last, OutputStep.TABLE) if step.table else last))
    if step.fusion is Fusion.REORDER:
        return replace(merged, fusion=Fusion.NONE, ofm_order=step.ofm_order, can_stripe=False)
    is_activated = step.operation == "ACTIVATION" and feeder.operators[0].kind != "TRANSPOSE"
    return replace(merged, fusion=Fusion.NONE, is_activated=feeder.is_activated or is_activated)


def _spread(phase: View, target: View) -> View:
    """A phase of a map, once that map is a part of a deeper one."""
    frame = phase.frame._replace(channels=phase.frame.channels * target.frame.channels // target.volume.channels)
    return View(target.buffer, phase.volume, frame, keeps_bricks=False)


def _chained(feeder: Pass, step: Pass, handed_on: View, npu: Abilities) -> Pass | None:
    if len(feeder.work.output_steps) > npu.chained_operators or (feeder.table and step.table):
        return None
    others, habits = tuple(view for view in step.ifms if view != handed_on), npu.habits
    maps = sum(view.volume.elements > 1 for view in feeder.ifms + others)
    is_squared = habits.stores_squared_maps and step.ifms.count(handed_on) > 1
    if is_squared or 0 < habits.most_chained_maps < maps:
        return None
    merged = _joined(feeder, step, feeder.work.output_steps + step.work.output_steps)
    links = (*(feeder.links or (feeder,)), step)
    return replace(merged, ifms=feeder.ifms + others, links=links, can_stripe=False)
