"""Chains operators into epochs, for as long as there are units and stream engines left."""

from collections import Counter
from collections.abc import Sequence

from npuperf.backends.layerwise.placement import CPU_ONLY, as_compiled, objections_to
from npuperf.backends.layerwise.steps import Aliases, Chains
from npuperf.backends.layerwise.work_kinds import is_dilated
from npuperf.backends.streaming.floats import with_floats_restored
from npuperf.backends.streaming.rules import ENGINES, StreamingEngine, rules_for
from npuperf.backends.streaming.stages import staged
from npuperf.graph import Graph, Operator, Tensor
from npuperf.hardware import Datapath
from npuperf.hardware.pipeline import Pipeline


def epochs_of(source: Graph, npu: Datapath, cpu_only: bool) -> Chains:
    graph = with_floats_restored(as_compiled(source, npu.support))
    objections = (
        dict.fromkeys(graph.operators, CPU_ONLY)
        if cpu_only
        else objections_to(graph, npu.support, rules_for(npu.pipeline))
    )
    aliases = Aliases(graph, objections)
    chains: list[list[Operator]] = []
    made_in: dict[Tensor, int] = {}
    for operator in aliases.working:
        # Only the chain that makes its last input can take it: the others have then been stored.
        last = max((made_in.get(tensor, -1) for tensor in aliases.maps_read(operator)), default=-1)
        is_on_npu = last >= 0 and operator not in objections and chains[last][0] not in objections
        if is_on_npu and _can_follow(operator, chains[last], aliases, npu.pipeline):
            chains[last].append(operator)
        else:
            last = len(chains)
            chains.append([operator])
        made_in.update(dict.fromkeys(operator.outputs, last))
    steps = (aliases.step(chain, objections.get(chain[0])) for chain in chains)
    return aliases.program(stage for step in steps for stage in staged(step, npu))


def _can_follow(operator: Operator, chain: Sequence[Operator], aliases: Aliases, pipeline: Pipeline) -> bool:
    engine, first = ENGINES[operator.builtin], chain[0]
    # These read their input more than once, or in another order, so it must be in memory.
    if engine in (StreamingEngine.CONVOLUTION, StreamingEngine.COPY) or ENGINES[first.builtin] is StreamingEngine.COPY:
        return False
    if is_dilated(first) or (engine is StreamingEngine.POOLING and first.builtin == "DEPTHWISE_CONV_2D"):
        return False
    made = [tensor for one in chain for tensor in one.outputs]
    streamed = [tensor for tensor in aliases.maps_read(operator) if tensor in made]
    # A chain does not fork, and a sigmoid's result is stored: so swish takes two epochs after its layer.
    if not all(map(aliases.has_one_reader, streamed)) or chain[-1].builtin == "LOGISTIC":
        return False
    # An operand that is broadcast must be complete before the first output.
    if engine is not StreamingEngine.POOLING and any(one.elements != operator.outputs[0].elements for one in streamed):
        return False
    used = Counter(ENGINES[one.builtin] for one in (*chain, operator))
    step = aliases.step([*chain, operator])
    return (
        used[StreamingEngine.POOLING] <= pipeline.pooling_units
        and used[StreamingEngine.ACTIVATION] <= pipeline.activation_units
        and used[StreamingEngine.ARITHMETIC] + used[StreamingEngine.CONVOLUTION] <= pipeline.arithmetic_units
        and len(step.reads) + len(step.writes) + used[StreamingEngine.CONVOLUTION] <= pipeline.stream_engines
    )
