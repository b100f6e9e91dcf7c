"""Matrix products, attention and normalisations."""

from math import prod

import numpy as np

from npuperf.graph import Tensor
from npuperf.ops.operands import require
from npuperf.readers.torch.aten.call import Call, literal, restates
from npuperf.readers.torch.aten.reductions import reduced

restates("einsum")(lambda call: call.emit("Einsum", call.get(1, "tensors"), equation=call.get(0, "equation")))


def dense(call: Call, value: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    require(value.shape[-1] == weights.shape[-1], "its weights must be as wide as its input")
    return call.emit("Gemm", [value, weights, bias], (*value.shape[:-1], *weights.shape[:-1]), transB=1)


@restates("linear")
def _linear(call: Call) -> Tensor:
    return dense(call, call.tensor(), call.tensor(1, "weight"), call.optional(2, "bias"))


@restates("matmul mm bmm mv dot")
def _product(call: Call) -> Tensor:
    left, right = call.tensor(), call.tensor(1, "other")
    require(left.shape[-1] == right.shape[-2:][0], "its operands must share their inner length")
    return call.emit("MatMul", [left, right])


@restates("addmm baddbmm addmv")
def _biased_product(call: Call) -> Tensor:
    left, right = call.tensor(1, "mat1"), call.tensor(2, "mat2")
    require(left.shape[-1] == right.shape[-2:][0], "its operands must share their inner length")
    return call.emit(
        "Gemm", [left, right, call.tensor()], beta=call.get(3, "beta", 1), alpha=call.get(4, "alpha", 1) or 1
    )


@restates("outer")
def _outer(call: Call) -> Tensor:
    return call.combine("Mul", call.reshaped(call.tensor(), (call.tensor().elements, 1)), call.tensor(1, "vec2"))


@restates("scaled_dot_product_attention _scaled_dot_product_attention_math _scaled_dot_product_flash_attention_for_cpu")
def _attention(call: Call) -> Tensor:
    def with_heads(tensor: Tensor) -> Tensor:
        padded = (1, 1, *tensor.shape)
        return call.reshaped(tensor, (prod(padded[:-3]), *padded[-3:]))

    mask_at, causal_at = (5, 4) if "flash" in call.function else (3, 5)
    query, key, value = (with_heads(call.tensor(at)) for at in range(3))
    options = {"is_causal": call.get(causal_at, "is_causal", False), "scale": call.named.get("scale")}
    inputs = query, key, value, call.optional(mask_at, "attn_mask")
    return call.reshaped(
        call.emit("Attention", inputs, (*query.shape[:3], value.shape[3]), **options), call.result.shape
    )


def _affine(call: Call, position: int, channels: int) -> list[Tensor]:
    """The scale and the shift, which may be left out."""
    given = call.optional(position, "weight"), call.optional(position + 1, "bias")
    return [one or literal(np.full(channels, 1 - at), call.result.dtype) for at, one in enumerate(given)]


@restates("batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training")
@restates("_native_batch_norm_legit_functional _batch_norm_no_update instance_norm")
def _batch_norm(call: Call) -> Tensor:
    value, mean = call.tensor(), call.get(3, "running_mean")
    inputs, is_own = [value, *_affine(call, 1, value.shape[1])], call.get(5, "training") is True
    if not isinstance(mean, Tensor) or (is_own and call.function == "instance_norm"):
        return call.emit("InstanceNormalization", inputs)
    if is_own:
        call.notes.append("the network was exported in training mode, and is taken as it would be after eval()")
    return call.emit("BatchNormalization", [*inputs, mean, call.tensor(4, "running_var")])


@restates("layer_norm native_layer_norm rms_norm _fused_rms_norm")
def _layer_norm(call: Call) -> Tensor:
    is_rms, axis = "rms" in call.function, -len(call.get(1, "normalized_shape"))
    inputs = call.tensor(), call.optional(2, "weight"), None if is_rms else call.optional(3, "bias")
    return call.emit("RMSNormalization" if is_rms else "LayerNormalization", inputs, axis=axis)


@restates("group_norm native_group_norm")
def _group_norm(call: Call) -> Tensor:
    value, (affine_at, groups_at) = call.tensor(), (2, 1) if call.function == "group_norm" else (1, 6)
    inputs = value, *_affine(call, affine_at, value.shape[1])
    return call.emit("GroupNormalization", inputs, num_groups=call.get(groups_at, "num_groups"))


@restates("_weight_norm")
def _weight_norm(call: Call) -> Tensor:
    direction, kept = call.tensor(), call.get(2, "dim", 0)
    lengths = reduced(call, "ReduceL2", direction, [axis for axis in range(len(direction.shape)) if axis != kept])
    return call.combine("Mul", direction, call.combine("Div", call.tensor(1, "g"), lengths))
