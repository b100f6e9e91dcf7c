"""Rules for reductions, resizes and operators that move data."""

from fractions import Fraction
from math import prod

from npuperf.backends.support.kinds import BOOLEAN_REDUCTIONS, PADS, REDUCTIONS, RESIZES, named
from npuperf.backends.support.operands import Operands, dimensions, four_dimensional, plane
from npuperf.backends.support.rule import ETHOS, EVERY, U55, U85, rule, rules_in
from npuperf.graph import DType, Shape

_MAX_AXIS = 2**16
# As many as a 32-bit accumulator can add up.
_MEAN_ELEMENTS = {DType.INT8: 2**24, DType.UINT8: 2**23, DType.INT16: 2**16}
_EXPORT_AGAIN = "Export the model again."


def _axes(op: Operands) -> set[int]:
    """The axes named by the parameter, counted from the end: -1 is depth."""
    rank = len(op.ifm.shape)
    return {axis % rank - rank for axis in op.parameter()}


@rule(EVERY, REDUCTIONS | BOOLEAN_REDUCTIONS | {"REVERSE_V2", "TRANSPOSE"}, "The axes named must exist.", _EXPORT_AGAIN)
def axes_exist(op: Operands) -> str | None:
    rank = len(op.ifm.shape)
    return next((f"axis {axis} of {rank}" for axis in op.parameter() if not -rank <= axis < rank), None)


@rule(ETHOS, ["MEAN"], "The first of four or more axes must have length 1.", "Use a batch of 1, or merge two axes.")
def mean_of_one_batch(op: Operands) -> str | None:
    return f"input {dimensions(op.ifm.shape)}" if four_dimensional(op.ifm.shape)[-4] > 1 else None


@rule(
    ETHOS,
    ["MEAN"],
    "A mean over the last axis must have a height, width or depth of 1.",
    "Use channels-last layout, or reshape height and width into one axis.",
)
def mean_over_depth(op: Operands) -> str | None:
    is_volume = 1 not in four_dimensional(op.ifm.shape)[-3:]
    return f"input {dimensions(op.ifm.shape)}" if is_volume and -1 in _axes(op) else None


@rule(
    ETHOS,
    ["MEAN"],
    "A mean must cover at most 4,096 elements an axis, and in all 2^24 int8, 2^23 uint8 or 2^16 int16 elements.",
    "Take the mean in two steps.",
)
def mean_fits(op: Operands) -> str | None:
    lengths = [op.ifm.shape[axis] for axis in sorted(_axes(op))]
    fits = max(lengths, default=1) <= 4096 and prod(lengths) <= _MEAN_ELEMENTS[op.ifm.dtype]
    return None if fits else f"{dimensions(lengths)} {op.ifm.dtype} elements"


@rule(U55, ["ARG_MAX"], "The search must run along the last axis.", "Transpose that axis to the end.")
def arg_max_over_depth(op: Operands) -> str | None:
    return None if _axes(op) == {-1} else f"axis {op.parameter()} of {dimensions(op.ifm.shape)}"


@rule(U55, ["ARG_MAX"], "The last axis must have at most 127 elements.", "Leave the search to the application.")
def arg_max_fits(op: Operands) -> str | None:
    return f"{op.ifm.shape[-1]} elements" if op.ifm.shape[-1] > 127 else None


@rule(U55, RESIZES | {"ARG_MAX"}, "The batch must be 1, unless height and width are.", "Use a batch of 1.")
def one_image(op: Operands) -> str | None:
    has_batches = prod(op.ifm.shape[:-3]) > 1 and plane(op.ifm) != (1, 1)
    return f"input {dimensions(op.ifm.shape)}" if has_batches else None


@rule(ETHOS, ["SOFTMAX"], "Height x width must be at most 65,536.", "Split the map, or apply it before upsampling.")
def softmax_fits(op: Operands) -> str | None:
    return dimensions(plane(op.ifm)) if prod(plane(op.ifm)) > _MAX_AXIS else None


def _resized(op: Operands) -> str:
    options = [name for name in ("align_corners", "half_pixel_centers") if op.number(name)]
    return ", ".join([f"{dimensions(plane(op.ifm))} to {dimensions(plane(op.ofm))}", *options])


def _factors(op: Operands) -> list[Fraction]:
    """Scale factors of height and width. Aligned corners scale the gaps between pixels, not the pixels."""
    aligned = op.number("align_corners")
    return [
        Fraction(new - 1, old - 1) if aligned and old > 1 else Fraction(new, old)
        for old, new in zip(plane(op.ifm), plane(op.ofm), strict=True)
    ]


def _has_half_pixel_blend(op: Operands) -> bool:
    return op.kind == "RESIZE_BILINEAR" and bool(op.number("half_pixel_centers"))


@rule(
    U55,
    RESIZES,
    "Unless the input is 1x1 or keeps its size, both axes must grow by one factor of 2, 4 or 8 "
    "(an axis of 1 may stay 1). "
    "With align_corners the factor is (output - 1) / (input - 1).",
    "Resize in steps of 2, 4 or 8, then crop.",
)
def u55_resize_factor(op: Operands) -> str | None:
    old, new = plane(op.ifm), plane(op.ofm)
    if old in ((1, 1), new):
        return None
    aligned = op.number("align_corners")
    if aligned and any(before == 1 < after for before, after in zip(old, new, strict=True)):
        return _resized(op)
    stays = [after == 1 and (aligned or before == 1) for before, after in zip(old, new, strict=True)]
    factors = {factor for factor, still in zip(_factors(op), stays, strict=True) if not still}
    return None if factors in ({2}, {4}, {8}) else _resized(op)


@rule(
    U55,
    ["RESIZE_BILINEAR"],
    "With half_pixel_centers the factor must be 2, unless the input is 1x1.",
    "Resize in steps of 2, or turn half_pixel_centers off.",
)
def u55_half_pixel_doubles(op: Operands) -> str | None:
    fits = not _has_half_pixel_blend(op) or plane(op.ifm) == (1, 1) or max(_factors(op)) == 2
    return None if fits else _resized(op)


@rule(U85, RESIZES, "align_corners and half_pixel_centers must not both be set.", "Turn one of them off.")
def one_sampling_grid(op: Operands) -> str | None:
    return _resized(op) if op.number("align_corners") and op.number("half_pixel_centers") else None


@rule(
    U85,
    RESIZES,
    "An axis must grow at most 2,048 times; 1,024 times if pixels are sampled at their centres.",
    "Resize in two steps.",
)
def u85_resize_fits(op: Operands) -> str | None:
    centred = _has_half_pixel_blend(op) or (op.kind != "RESIZE_BILINEAR" and not op.number("align_corners"))
    return (
        None if all(factor and int(factor) <= (1024 if centred else 2048) for factor in _factors(op)) else _resized(op)
    )


@rule(
    U85,
    ["RESIZE_BILINEAR"],
    "Unless the input is 1x1, each axis must grow by a power of two. "
    "With align_corners the factor is (output - 1) / (input - 1).",
    "Resize by a power of two and crop, or use nearest neighbour.",
)
def u85_bilinear_factor(op: Operands) -> str | None:
    powers = all(factor.denominator == 1 and factor.numerator.bit_count() == 1 for factor in _factors(op))
    return None if powers or plane(op.ifm) == (1, 1) else _resized(op)


@rule(ETHOS, PADS, "Paddings must be int32 or int64.", _EXPORT_AGAIN)
def padding_type(op: Operands) -> str | None:
    dtype = op.parameters[0].dtype
    return None if dtype in (DType.INT32, DType.INT64) else dtype


@rule(ETHOS, named("SPLIT SPLIT_V"), "num_splits must be the number of outputs.", _EXPORT_AGAIN)
def splits_counted(op: Operands) -> str | None:
    outputs = len(op.operator.outputs)
    splits = op.number("num_splits", outputs)
    return None if splits == outputs else f"{splits} splits, {outputs} outputs"


@rule(
    ETHOS,
    ["STRIDED_SLICE"],
    "Steps must be positive, and above 1 only along height and width (the third and second axes from the end).",
    "Reshape so that the stepped axis is the width.",
)
def slice_steps(op: Operands) -> str | None:
    steps = op.parameter(2)
    rank, ellipsis = len(op.ifm.shape), op.number("ellipsis_mask")
    for index, step in enumerate(steps):
        if ellipsis >> index & 1:
            continue
        # Entries after an ellipsis line up with the last axes.
        axis = index - (len(steps) if ellipsis % 2**index else rank)
        if step < 1 or (step > 1 and axis not in (-3, -2)):
            return f"steps {steps} on {dimensions(op.ifm.shape)}"
    return None


@rule(U55, ["REVERSE_V2"], "No axis may be reversed.", "Reverse the data before or after the network.")
def nothing_reversed(op: Operands) -> str | None:
    return f"axes {op.parameter()}" if op.parameter() else None


@rule(ETHOS, ["TRANSPOSE"], "The input must have at most 8 axes.", "Merge axes that move together.")
def transpose_rank(op: Operands) -> str | None:
    return f"{len(op.ifm.shape)} axes" if len(op.ifm.shape) > 8 else None


def _permutation(op: Operands) -> Shape:
    """The permutation, on at least four axes."""
    rank = len(op.ifm.shape)
    added = max(4 - rank, 0)
    return (*range(added), *(axis % rank + added for axis in op.parameter()))


def _permuted(op: Operands) -> str:
    return f"permutation {op.parameter()} of {dimensions(op.ifm.shape)}"


@rule(
    U55,
    ["TRANSPOSE"],
    "An int32 transpose must have at most four axes, and swap height with width (batch 1, depth up to 2^14), "
    "width with depth (batch x height up to 2^16) or nothing (depth up to 2^15); no axis may be above 2^16.",
    "Transpose in int8 or int16.",
)
def int32_transpose(op: Operands) -> str | None:
    if op.ifm.dtype is not DType.INT32:
        return None
    batch, height, width, depth = four_dimensional(op.ifm.shape)[-4:]
    fits: dict[Shape, bool] = {
        (0, 1, 2, 3): depth <= 2**15,
        (0, 2, 1, 3): batch == 1 and depth <= 2**14 and max(height, width) <= _MAX_AXIS,
        (0, 1, 3, 2): max(batch * height, width, depth) <= _MAX_AXIS,
    }
    return None if fits.get(_permutation(op)) else _permuted(op)


@rule(
    U55,
    ["TRANSPOSE"],
    "When only the last three axes are longer than 1 and move, each must be at most 2^16; "
    "otherwise the product of all axes but the two shortest must be.",
    "Merge axes that move together, or transpose in parts.",
)
def transpose_fits(op: Operands) -> str | None:
    shape, permutation = four_dimensional(op.ifm.shape), _permutation(op)
    in_order = tuple(range(len(shape)))
    if permutation == in_order or op.ifm.dtype is DType.INT32:
        return None
    is_volume = prod(shape[:-3]) == 1 and permutation[:-3] == in_order[:-3]
    extent = max(shape) if is_volume else prod(sorted(op.ifm.shape)[2:])
    return _permuted(op) if extent > _MAX_AXIS else None


@rule(U85, ["GATHER"], "The axis must be the first after the batch axes.", "Transpose that axis to the front.")
def gathers_rows(op: Operands) -> str | None:
    axis, batch_axes = op.number("axis"), op.number("batch_dims")
    return None if batch_axes in (axis, axis + len(op.ifm.shape)) else f"axis {axis}, batch_dims {batch_axes}"


@rule(U85, ["SCATTER_ND"], "Each index must be one number, and none may be repeated.", "Flatten the target first.")
def scatters_rows(op: Operands) -> str | None:
    if op.ifm.shape[-1:] not in ((), (1,)):
        return f"indices {dimensions(op.ifm.shape)}"
    return "a repeated index" if len(set(op.parameter())) < op.ifm.elements else None


RULES = rules_in(globals())
