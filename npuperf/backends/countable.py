"""Opens up compiled graphs for counting. Counting needs no planner."""

from npuperf.graph import Graph


def countable(graph: Graph) -> Graph:
    if not graph.is_compiled:
        return graph
    from npuperf.backends.blocks.compiled.counted import with_passes_as_operators

    return with_passes_as_operators(graph)
