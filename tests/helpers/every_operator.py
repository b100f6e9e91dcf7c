"""Several shapes of every kind of operator that a family of NPUs runs."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from operator_cases import integers, like, operator, random_operator, random_tensor, reduction, tensor
from placement_cases import binary

from npuperf.backends.support.kinds import COMPARISONS


def _margins(pick, x, most):
    margins = np.array([[pick(range(min(size, most + 1))) for _ in "<>"] for size in x.shape])
    # Mostly as images are padded.
    margins[0] *= pick([0, 0, 1])
    margins[-1] *= pick([0, 1])
    return integers(margins), like(x, (x.shape + margins.sum(axis=1)).tolist())


def lstm(batch, steps, depth, units):
    kernels = [tensor((units, width), values=1) for width in (depth, units) for _ in range(4)]
    biases = [tensor((units,), "int32", values=0) for _ in range(4)]
    state = tensor((batch, units)), tensor((batch, units), "int16", scale=2.0**-11)
    state = [replace(one, is_variable=True) for one in state]
    inputs = [tensor((batch, steps, depth)), *kernels, *[None] * 3, *biases, None, None, *state, *[None] * 4]
    options = {
        "fused_activation_function": "TANH",
        "intermediates": [tensor((1,), "int16" if at < 4 else "int8") for at in range(5)],
    }
    return operator("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, tensor((batch, steps, units)), **options)


def _rarer_operator(generator, x):
    """The kinds and the forms that `random_operator` leaves out."""
    pick, rank = generator.choice, len(x.shape)
    axis, flags, picks = pick(range(rank)), tensor(x.shape, "bool"), pick([1, 5, 600])
    margins, padded = _margins(pick, x, 3)
    parts = [like(x, (*x.shape[:axis], size, *x.shape[axis + 1 :])) for size in (1, x.shape[axis] - 1) if size]
    rows = generator.sample(range(x.shape[0] + 4), x.shape[0])
    batches = pick([0, 1]) if rank > 1 else 0
    indices = tensor((*x.shape[:batches], picks), "int32")
    gathered = like(x, (*indices.shape, *x.shape[batches + 1 :]))
    scattered = like(x, (x.shape[0] + 4, *x.shape[1:]))
    makers = [
        lambda: operator("MIRROR_PAD", [x, margins], padded, mode=pick(["REFLECT", "SYMMETRIC"])),
        lambda: operator("PAD", [x, margins], padded),
        lambda: operator("PADV2", [x, margins, tensor((), x.dtype, values=1)], padded),
        lambda: operator("SQUEEZE", [like(x, (1, *x.shape))], like(x), squeeze_dims=[0]),
        lambda: operator(
            "SPLIT_V", [x, integers([one.shape[axis] for one in parts]), integers(axis)], parts, num_splits=len(parts)
        ),
        lambda: operator(pick(sorted(COMPARISONS)), [x, like(x)], flags),
        lambda: binary(pick(["LOGICAL_AND", "LOGICAL_OR"]), flags),
        lambda: operator("LOGICAL_NOT", [flags], like(flags)),
        lambda: reduction(pick(["REDUCE_ALL", "REDUCE_ANY"]), flags, [axis]),
        lambda: operator("SELECT", [flags, x, like(x)], like(x)),
        lambda: binary("DIV", tensor(x.shape, "int32")),
        lambda: operator("GATHER", [x, indices], gathered, axis=batches, batch_dims=batches),
        lambda: operator("SCATTER_ND", [integers([[row] for row in rows]), x, integers(scattered.shape)], scattered),
        lambda: lstm(pick([1, 2]), pick([1, 3]), pick([4, 20]), pick([8, 24])),
    ]
    return pick(makers)()


def operators_of_each_kind(generator, is_wanted, each, draws=6000):
    """Up to `each` of every kind that `is_wanted` lets through, no two with the same input."""
    found = defaultdict(dict)
    for _ in range(draws):
        op = generator.choice([random_operator, _rarer_operator])(generator, random_tensor(generator))
        shapes = tuple(one.shape for one in op.inputs if one)
        if len(found[op.kind]) < each and op.outputs[0].elements < 50_000 and is_wanted(op):
            found[op.kind][shapes] = op
    return [op for forms in found.values() for op in forms.values()]
