"""ONNX models that between them reach every family of conversion. No two axes of an image are equally long."""

import numpy as np
from onnx_models import onnx_model

IMAGE = "float[1,4,6,9] x"


def after_conv(body, **constants):
    """`c` is a 1x8x6x9 map that is stored with its channels last."""
    return onnx_model(IMAGE, f"c = Conv<pads=[1,1,1,1]>(x, w, b) {body}", w=(8, 4, 3, 3), b=(8,), **constants)


def recurrent(kind, gates, options="", directions=1):
    shapes = {"w": (directions, gates * 5, 3), "r": (directions, gates * 5, 5), "b": (directions, gates * 10)}
    outputs = "y, h, c" if "cell" in options else "y, h"
    body = f"{outputs} = {kind}<hidden_size=5{options.replace('cell', '')}>(x, w, r, b)"
    return onnx_model("float[4,2,3] x", body, outputs=outputs, **shapes)


CASES = {
    "strided": onnx_model(IMAGE, "y = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w)", w=(8, 4, 3, 3)),
    "dilated": onnx_model(IMAGE, "y = Conv<pads=[2,2,2,2], dilations=[2,2]>(x, w)", w=(8, 4, 3, 3)),
    "same_lower": onnx_model(IMAGE, 'y = Conv<auto_pad="SAME_LOWER">(x, w)', w=(8, 4, 2, 2)),
    "depthwise": onnx_model(IMAGE, "y = Conv<group=4>(x, w, b)", w=(8, 1, 3, 3), b=(8,)),
    "grouped": onnx_model(IMAGE, "y = Conv<group=2>(x, w)", w=(8, 2, 3, 3)),
    "causal_1d": onnx_model(
        "float[1,4,9] x", "c = Conv<pads=[2,0]>(x, w) s = Mul(c, g) y = Relu(s)", w=(8, 4, 3), g=(8, 1)
    ),
    "transposed": onnx_model(IMAGE, "y = ConvTranspose<strides=[2,2]>(x, w, b)", w=(4, 5, 2, 2), b=(5,)),
    "transposed_cropped": onnx_model(
        IMAGE, "y = ConvTranspose<strides=[2,2], pads=[1,1,1,1], output_padding=[1,1]>(x, w)", w=(4, 5, 3, 3)
    ),
    "batch_norm": after_conv(
        "n = BatchNormalization(c, g, o, m, v) y = Relu(n)", g=(8,), o=(8,), m=(8,), v=np.linspace(1, 2, 8)
    ),
    "max_pool": after_conv("y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(c)"),
    "ceil_pool": after_conv("y = MaxPool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1>(c)"),
    "counted_padding": after_conv("y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(c)"),
    "flatten": after_conv("f = Flatten(c) y = Gemm<transB=1, alpha=0.5, beta=2.0>(f, d, e)", d=(5, 432), e=(5,)),
    "excite": after_conv("p = GlobalAveragePool(c) s = HardSigmoid(p) y = Mul(c, s)"),
    "tokens": after_conv("r = Reshape(c, s) t = Transpose<perm=[0,2,1]>(r) y = MatMul(t, d)", s=[1, 8, 54], d=(8, 5)),
    "shuffle": after_conv(
        "r = Reshape(c, s) t = Transpose<perm=[0,2,1,3,4]>(r) y = Reshape(t, z)", s=[1, 2, 4, 6, 9], z=[1, 8, 6, 9]
    ),
    "split_join": after_conv("p, q = Split<axis=1>(c, s) y = Concat<axis=1>(q, x, p)", s=[3, 5]),
    "backward_slice": after_conv("y = Slice(c, s, e, a, t)", s=[-1, 1], e=[-99, 6], a=[3, 1], t=[-2, 1]),
    "reflect": after_conv('y = Pad<mode="reflect">(c, p)', p=[0, 0, 1, 2, 0, 0, 0, 1]),
    "resize": after_conv('y = Resize<mode="linear">(c, "", s)', s=[1.0, 1.0, 2.0, 2.0]),
    "pixel_shuffle": after_conv('y = DepthToSpace<blocksize=2, mode="CRD">(c)'),
    "depth_to_space": after_conv("y = DepthToSpace<blocksize=2>(c)"),
    "prelu": after_conv("y = PRelu(c, s)", s=(8, 1, 1)),
    "clip": after_conv("y = Clip(c, l, h)", l=-0.5, h=2.0),
    "softmax": after_conv("y = Softmax<axis=2>(c)"),
    "reduce": after_conv("y = ReduceSum<keepdims=0>(c, a)", a=[2]),
    "instance_norm": after_conv("y = InstanceNormalization(c, g, o)", g=(8,), o=(8,)),
    "group_norm": after_conv("y = GroupNormalization<num_groups=2>(c, g, o)", g=(8,), o=(8,)),
    "layer_norm": onnx_model("float[2,5,7] x", "y = LayerNormalization(x, g, o)", g=(7,), o=(7,)),
    "weights_first": onnx_model("float[2,5,7] x", "y = MatMul(w, x)", w=(3, 5)),
    "vector": onnx_model("float[2,5,7] x", "y = MatMul(x, w)", w=(7,)),
    "scores": onnx_model("float[2,5,7] x", "t = Transpose<perm=[0,2,1]>(x) y = MatMul(x, t)"),
    "einsum": onnx_model("float[2,5,7] x", 'y = Einsum<equation="bik,bjk->bji">(x, w)', w=(2, 3, 7)),
    "attention": onnx_model(
        "float[1,5,12] x",
        "k = MatMul(x, w) y = Attention<q_num_heads=4, kv_num_heads=2, is_causal=1>(x, k, k)",
        opset=23,
        w=(12, 6),
    ),
    "attention_with_past": onnx_model(
        "float[1,5,12] x",
        'k = MatMul(x, w) y, pk, pv = Attention<q_num_heads=4, kv_num_heads=2, is_causal=1>(x, k, k, "", p, q)',
        outputs="y, pk, pv",
        opset=23,
        w=(12, 6),
        p=(1, 2, 6, 3),
        q=(1, 2, 6, 3),
    ),
    "attention_capped": onnx_model("float[1,2,5,3] x", "y = Attention<softcap=2.0>(x, x, x, m)", opset=23, m=(5, 5)),
    "coordinates": onnx_model("float[2,5,7] x", "y = GatherND(x, c)", c=[[[1, 4], [0, 2], [1, -2]]]),
    "guarded_softmax": onnx_model("float[2,5,7] x", "s = Softmax(x) n = IsNaN(s) y = Where(n, z, s)", z=0.0),
    "rotary": onnx_model(
        "float[1,5,16] x",
        "y = RotaryEmbedding<num_heads=2, rotary_embedding_dim=6>(x, c, s)",
        opset=23,
        c=(1, 5, 3),
        s=(1, 5, 3),
    ),
    "rotary_interleaved": onnx_model(
        "float[1,2,5,6] x",
        "y = RotaryEmbedding<interleaved=1>(x, c, s, p)",
        opset=23,
        c=(9, 3),
        s=(9, 3),
        p=[[4, 5, 6, 7, 8]],
    ),
    "lstm": recurrent("LSTM", 4),
    "lstm_with_state": recurrent("LSTM", 4, "cell"),
    "gru": recurrent("GRU", 3),
    "gru_reset_after": recurrent("GRU", 3, ", linear_before_reset=1"),
    "rnn": recurrent("RNN", 1),
}

# One convolution, quantised in each of ONNX's three ways.
WEIGHTS = np.random.default_rng(0).integers(-127, 128, (16, 4, 3, 3), dtype=np.int8)
SCALES = {"s": 0.1, "z": np.uint8(128), "w": WEIGHTS, "ws": np.full(16, 0.01), "wz": np.zeros(16, np.int8)}
QDQ = """q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) k = DequantizeLinear<axis=0>(w, ws, wz)
    c = Conv(d, k) o = QuantizeLinear(c, s, z) r = DequantizeLinear(o, s, z)"""
QOPERATOR = "q = QuantizeLinear(x, s, z) o = QLinearConv(q, s, z, w, ws, wz, s, z) r = DequantizeLinear(o, s, z)"
DYNAMIC = """q, qs, qz = DynamicQuantizeLinear(x) i = ConvInteger(q, w, qz) f = Cast<to=1>(i) both = Mul(qs, s)
    r = Mul(f, both)"""
