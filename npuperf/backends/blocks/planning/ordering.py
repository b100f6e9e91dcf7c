"""The order in which passes run."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from npuperf.backends.blocks.passes import Buffer, Fusion, Pass
from npuperf.backends.support.kinds import PADS, VARIABLES
from npuperf.graph import Tensor


def in_running_order(passes: Sequence[Pass], outputs: Sequence[Buffer]) -> list[Pass]:
    needs, writers = _needs(passes)
    assignments = [index for index, step in enumerate(passes) if step.operators[-1].kind == "ASSIGN_VARIABLE"]
    order = _as_needed(needs, [*assignments[::-1], *(index for buffer in outputs[::-1] for index in writers[buffer])])
    return [passes[index] for index in _with_few_handovers(order, needs, passes)]


def _needs(passes: Sequence[Pass]) -> tuple[list[list[int]], dict[Buffer, list[int]]]:
    """For each pass, those that must run before it; and each buffer's writers. Both in the order of preference."""
    writers: dict[Buffer, list[int]] = defaultdict(list)
    readers: dict[Buffer, list[int]] = defaultdict(list)
    users: dict[Tensor | None, list[int]] = defaultdict(list)
    needs = []
    for index, step in enumerate(passes):
        earlier = [other for view in reversed(step.ifms) for other in writers[view.buffer]]
        earlier += (other for view in step.ofms for other in readers[view.buffer])
        if (operator := step.operators[-1]).kind in VARIABLES and operator.inputs:
            # Reads and writes of a variable keep their order in the file.
            earlier += users[operator.input(0)]
            users[operator.input(0)].append(index)
        needs.append(list(dict.fromkeys(earlier)))
        for view in step.ifms:
            readers[view.buffer].append(index)
        for view in step.ofms:
            # Of the parts of a concatenation, those that are computed in place come first, and then the copies.
            others = writers[view.buffer]
            computed = sum(not _is_copy(passes[other]) for other in others)
            others.insert(computed, index)
    return needs, writers


def _is_copy(step: Pass) -> bool:
    kind = step.operators[0].kind
    return kind == "CONCATENATION" or (step.fusion is Fusion.COPY and kind not in PADS)


def _as_needed(needs: Sequence[Sequence[int]], wanted: Sequence[int]) -> list[int]:
    """Each pass just before the first one that needs it, which keeps maps alive for the shortest time."""
    stack = [(index, False) for index in reversed([*wanted, *range(len(needs))])]
    order: list[int] = []
    seen: set[int] = set()
    while stack:
        index, is_ready = stack.pop()
        if is_ready:
            order.append(index)
        elif index not in seen:
            seen.add(index)
            stack.append((index, True))
            stack += ((other, False) for other in reversed(needs[index]))
    return order


def _with_few_handovers(order: list[int], needs: Sequence[Sequence[int]], passes: Sequence[Pass]) -> list[int]:
    """The given order, except that each processor keeps going for as long as it has work that is ready."""
    if not any(step.on_cpu for step in passes):
        return order
    followers: dict[int, list[int]] = defaultdict(list)
    waiting = [len(needs[index]) for index in order]
    ready: dict[bool, list[int]] = {False: [], True: []}
    for place, index in enumerate(order):
        for other in needs[index]:
            followers[other].append(place)
        if not needs[index]:
            ready[passes[index].on_cpu].append(place)
    result: list[int] = []
    on_cpu = True
    while ready[False] or ready[True]:
        on_cpu = on_cpu if ready[on_cpu] else not on_cpu
        result.append(order[heapq.heappop(ready[on_cpu])])
        for place in followers[result[-1]]:
            waiting[place] -= 1
            if not waiting[place]:
                heapq.heappush(ready[passes[order[place]].on_cpu], place)
    return result
