"""Notes on what an estimate of a graph cannot know."""

from npuperf.graph import DType, Graph
from npuperf.rewrites.attention import has_attention
from npuperf.rewrites.editing import noted

FEW_TRANSFORMERS = "attention has been measured in only four networks, all on Ethos-U boards, and in no decoder"


def with_caveats(graph: Graph) -> Graph:
    notes = [FEW_TRANSFORMERS] if has_attention(graph) else []
    for operator in graph.operators:
        if "trip_count" in operator.attributes and operator.attributes["trip_count"] is None:
            notes.append(f"{operator.type_name} runs a number of times that depends on data, and one trip is timed")
        if not operator.builtin and any(t.dtype is DType.OPAQUE for t in operator.outputs):
            notes.append(
                f"the output size of {operator.type_name} depends on data, so its time and memory are left out"
            )
        if any(t and t.constant and not t.constant.load and t.dtype is not DType.OPAQUE for t in operator.inputs):
            notes.append(
                "some weights have no values in the file, so they are taken to compress as typical dense ones do"
            )
    return noted(graph, *notes) if notes else graph
