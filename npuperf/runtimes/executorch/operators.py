"""The kernels that come with ExecuTorch, from the lists of operators in its release 1.6."""

from npuperf.graph import Dialect, Operator
from npuperf.runtimes.runtime import Refusal, Runtime, kernels_of

_BY_NAMESPACE = {
    "aten": """
        _adaptive_avg_pool2d _cdist_forward _conj_physical _fft_r2c _log_softmax _native_batch_norm_legit
        _native_batch_norm_legit_no_training _pdist_forward _softmax _to_copy _upsample_bicubic2d_aa
        _upsample_bilinear2d_aa abs acos acosh add addmm alias_copy amax amin any arange argmax argmin
        as_strided_copy asin asinh atan atan2 atanh avg_pool2d bitwise_and bitwise_left_shift bitwise_not bitwise_or
        bitwise_right_shift bitwise_xor bmm bucketize cat ceil clamp clone constant_pad_nd convolution
        convolution_backward copy copy_ cos cosh cummin cumsum detach_copy diagonal_copy div elu embedding empty eq
        erf exp expand_copy expm1 fill flip floor floor_divide fmod full full_like gather ge gelu glu
        grid_sampler_2d gt hardtanh index index_put index_put_ index_select isinf isnan le leaky_relu
        lift_fresh_copy log log10 log1p log2 logical_and logical_not logical_or logical_xor logit lt masked_fill
        masked_scatter masked_select max max_pool2d_with_indices max_pool2d_with_indices_backward maximum mean min
        minimum mm mul narrow_copy native_dropout native_group_norm native_layer_norm ne neg nonzero ones
        permute_copy pixel_shuffle pixel_unshuffle pow prod rand randn reciprocal reflection_pad1d reflection_pad2d
        reflection_pad3d relu remainder repeat repeat_interleave replication_pad1d replication_pad2d
        replication_pad3d roll round rsqrt rsub scalar_tensor scatter scatter_add select_copy select_scatter sigmoid
        sign sin sinh slice_copy slice_scatter split_copy split_with_sizes_copy sqrt squeeze_copy stack sub sum
        t_copy tan tanh topk transpose_copy tril trunc unbind_copy unfold_copy unsqueeze_copy upsample_bilinear2d
        upsample_nearest2d var var_mean view_as_real_copy view_copy where zeros
    """,
    "cortex_m": """
        dequantize_per_tensor maximum minimum pad quantize_per_tensor quantized_activation quantized_add
        quantized_avg_pool2d quantized_avg_pool2d_nhwc quantized_batch_matmul quantized_conv2d quantized_conv2d_nhwc
        quantized_depthwise_conv2d quantized_depthwise_conv2d_nhwc quantized_div quantized_linear
        quantized_max_pool2d quantized_max_pool2d_nhwc quantized_mul quantized_transpose_conv2d
        quantized_transpose_conv2d_nhwc softmax transpose
    """,
    "dim_order_ops": "_clone_dim_order _empty_dim_order _to_dim_order_copy",
    "quantized_decomposed": """
        add choose_qparams choose_qparams_per_token_asymmetric dequantize_per_channel dequantize_per_tensor
        dequantize_per_token embedding_2bit embedding_4bit embedding_byte mixed_linear mixed_mm quantize_per_channel
        quantize_per_tensor quantize_per_token
    """,
}
# The interpreter's own, for views and for arithmetic on sizes. Every build has them.
_PRIMITIVES = "executorch_prim."
# Of the ATen operators that are restated here, PyTorch's export writes all in those above but these, and 3-D ones.
_NOT_DECOMPOSED = "adaptive_max_pool2d addmv cumprod exp2 fmax fmin sort"


def _refusal_in_program(runtime: Runtime, operator: Operator) -> Refusal | None:
    name = operator.type_name
    return None if name in runtime.kernels or name.startswith(_PRIMITIVES) else runtime.lacks(name)


def _refusal_in_export(runtime: Runtime, operator: Operator) -> Refusal | None:
    name = operator.type_name
    namespace, _, function = name.partition(".")
    if name in runtime.kernels or f"{name}_copy" in runtime.kernels:
        return None
    if operator.dialect is Dialect.ATEN:
        return runtime.may_lack(name) if namespace in ("aten", "higher_order") else runtime.lacks(name)
    return runtime.may_lack(name) if function in _NOT_DECOMPOSED.split() or "3d" in function else None


EXECUTORCH = Runtime(
    "ExecuTorch",
    "For `.pte` and `.pt2` files. These are the portable, quantised and Cortex-M libraries of release 1.6, "
    "of which the firmware must link the ones that it uses. Types are not checked. A `.pt2` has operators that the "
    "export has yet to decompose: where it is not known that they become these, `runs` is empty.",
    kernels_of((f"{space}.{name}", None) for space, names in _BY_NAMESPACE.items() for name in names.split()),
    _refusal_in_program,
)
BEFORE_EXPORT = EXECUTORCH._replace(refusal=_refusal_in_export)
