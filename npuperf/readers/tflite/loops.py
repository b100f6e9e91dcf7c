"""Finds how often a TFLite WHILE runs, where a counter decides it."""

from collections.abc import Sequence

from npuperf.graph import Graph, Tensor


def trip_count(starts: Sequence[Tensor | None], condition: Graph, body: Graph) -> int | None:
    """For a condition that is `counter < limit`, or a conjunction of such tests. Otherwise None."""
    tests = {output: operator for operator in condition.operators for output in operator.outputs}
    updates = {output: operator for operator in body.operators for output in operator.outputs}
    slots = dict(zip(condition.inputs, zip(starts, body.inputs, body.outputs, strict=False), strict=False))

    def trips_of(counter: Tensor | None, limit: Tensor | None) -> int | None:
        if counter not in slots:
            return None
        if limit in slots and slots[limit][1] is slots[limit][2]:
            limit = slots[limit][0]
        start, before, after = slots[counter]
        update = updates.get(after)
        if update is None or update.kind != "ADD" or update.input(0) is not before:
            return None
        first, last, step = _integer(start), _integer(limit), _integer(update.input(1))
        return None if first is None or last is None or not step else max(-((first - last) // step), 0)

    pending: list[Tensor | None] = list(condition.outputs[:1])
    trips = []
    while pending:
        tensor = pending.pop()
        test = tests.pop(tensor, None) if tensor else None
        if test and test.kind == "LOGICAL_AND":
            pending += test.inputs
        elif test and test.kind == "LESS" and (found := trips_of(test.input(0), test.input(1))) is not None:
            trips.append(found)
        else:
            return None
    return min(trips, default=None)


def _integer(tensor: Tensor | None) -> int | None:
    values = tensor.values() if tensor and tensor.elements == 1 and "int" in tensor.dtype else None
    return None if values is None else int(values.item())
