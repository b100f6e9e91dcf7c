"""The rules against the formats' lists of operators, and against arithmetic done by hand."""

import re
from pathlib import Path

import onnx
import pytest
import tflite
from builders import constant

from npuperf import Counts, Operator, Tensor, register_operator
from npuperf.graph import Dialect, DType, Kind
from npuperf.ops import count, rule_for
from npuperf.ops.registry import RULES


def test_every_standard_operator_has_a_rule_or_is_a_documented_exception():
    manual = (Path(__file__).parents[2] / "docs" / "analyze.md").read_text()
    table = manual.partition("## Standard operators with no rule")[2].partition("\n## ")[0]
    exceptions = set(re.findall(r"`(\w+)`", "".join(line for line in table.splitlines() if line.startswith("|"))))
    kinds = {Kind(Dialect.TFLITE, name) for name in vars(tflite.BuiltinOperator) if name.isupper()}
    kinds |= {Kind(Dialect.ONNX, each.name) for each in onnx.defs.get_all_schemas() if each.domain != "ai.onnx.ml"}
    assert {kind.name for kind in kinds if kind not in RULES} == exceptions & {kind.name for kind in kinds}


def floats(shape):
    return shape if shape is None or isinstance(shape, Tensor) else Tensor("t", shape, DType.FLOAT32)


def counts_of(kind, inputs, output, **attributes):
    dialect, _, name = kind.rpartition(" ")
    tensors = tuple(map(floats, inputs)), (floats(output),)
    return count(Operator(name, *tensors, attributes, dialect=Dialect(dialect or "tflite")))


LSTM_OF_5 = [*[(5, 3)] * 4, *[(5, 5)] * 4, *[None] * 9]
COUPLED_PROJECTED_LSTM = [None, *[(5, 3)] * 3, None, *[(5, 2)] * 3, *[None] * 7, (2, 5), None]
QUANTISED = [(), ()]


@pytest.mark.parametrize(
    ("kind", "inputs", "output", "attributes", "macs"),
    [
        ("CONV_2D", [(1, 5, 5, 8), (4, 3, 3, 2)], (1, 5, 5, 4), {}, 25 * 4 * 9 * 2),
        ("DEPTHWISE_CONV_2D", [(1, 5, 5, 2), (1, 3, 3, 6)], (1, 5, 5, 6), {}, 25 * 6 * 9),
        ("TRANSPOSE_CONV", [(4,), (7, 3, 3, 2), (1, 5, 5, 2)], (1, 10, 10, 7), {}, 25 * 2 * 9 * 7),
        ("CONV_3D", [(1, 4, 4, 4, 2), (3, 3, 3, 2, 5)], (1, 4, 4, 4, 5), {}, 64 * 5 * 27 * 2),
        ("CONV_3D_TRANSPOSE", [(5,), (2, 2, 2, 5, 3), (1, 4, 4, 4, 3)], (1, 8, 8, 8, 5), {}, 64 * 3 * 8 * 5),
        ("FULLY_CONNECTED", [(2, 3, 4), (5, 4)], (6, 5), {}, 6 * 5 * 4),
        ("BATCH_MATMUL", [(2, 4, 3), (4, 5)], (2, 3, 5), {"adj_x": True}, 2 * 3 * 5 * 4),
        ("SVDF", [(2, 6), (8, 6), (8, 10)], (2, 4), {"rank": 2}, 2 * (48 + 80)),
        ("RNN", [(2, 3), (5, 3), (5, 5), (5,)], (2, 5), {}, 2 * (15 + 25)),
        ("onnx RNN", [(7, 2, 3), (2, 5, 3), (2, 5, 5)], (7, 2, 2, 5), {}, 7 * 2 * 2 * (15 + 25)),
        ("LSTM", [(2, 3), *LSTM_OF_5], (2, 5), {}, 2 * 4 * (15 + 25)),
        ("LSTM", [(2, 3), (2, 5), (20, 8), (20,), (2, 5)], (2, 5), {"kernel_type": "BASIC"}, 2 * 160),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", [(1, 7, 3), *COUPLED_PROJECTED_LSTM], (1, 7, 2), {}, 7 * (3 * 25 + 10)),
        ("BIDIRECTIONAL_SEQUENCE_LSTM", [(1, 7, 3), *LSTM_OF_5 * 2], (1, 7, 5), {}, 2 * 7 * 4 * 40),
        ("BIDIRECTIONAL_SEQUENCE_RNN", [(1, 7, 3), *[(5, 3), (5, 5), (5,), (1, 5)] * 2], (1, 7, 5), {}, 2 * 7 * 40),
        ("QLinearConv", [(1, 2, 5, 5), *QUANTISED, (4, 2, 3, 3), *QUANTISED * 2], (1, 4, 3, 3), {}, 36 * 18),
        ("Einsum", [(2, 3, 4), (1, 4, 5)], (2, 3, 5), {"equation": "...ij,...jk"}, 2 * 3 * 4 * 5),
        ("Einsum", [(2, 3), (3, 4), (4, 5)], (2, 5), {"equation": "ij,jk,kl->il"}, 2 * 3 * 4 + 2 * 4 * 5),
        ("Einsum", [(2,), (3,)], (2, 3), {"equation": "i,j->ij"}, 0),
        # 2 heads, 5 queries and 7 keys, 4 wide, with values 3 wide.
        ("Attention", [(1, 2, 5, 4), (1, 2, 7, 4), (1, 2, 7, 3)], (1, 2, 5, 3), {}, 2 * 5 * 7 * (4 + 3)),
        ("MultiHeadAttention", [(1, 5, 8), (1, 7, 8), (1, 7, 6)], (1, 5, 6), {"num_heads": 2}, 2 * 5 * 7 * (4 + 3)),
        ("GroupQueryAttention", [(1, 1, 8), (1, 1, 4), (1, 1, 4), (1, 1, 6, 4)], (1, 1, 8), {"num_heads": 2}, 16 * 7),
        ("Attention", [(1, 5, 8), (8, 24), (24,)], (1, 5, 8), {"num_heads": 2}, 5 * 8 * 24 + 2 * 5 * 5 * 8),
        ("MoE", [(3, 4), (3, 8), (8, 4, 6), None, (8, 6, 4)], (3, 4), {"k": 2}, 3 * 2 * 48),
    ],
)
def test_macs(kind, inputs, output, attributes, macs):
    assert counts_of(kind, inputs, output, **attributes).macs == macs


@pytest.mark.parametrize(
    ("kind", "inputs", "output", "attributes", "flops_comparisons_nonlinear"),
    [
        ("ADD", [(2, 3), (3,)], (2, 3), {"fused_activation_function": "RELU6"}, (6, 12, 0)),
        ("MAX_POOL_2D", [(1, 4, 4, 1)], (1, 2, 2, 1), {"filter_height": 2, "filter_width": 2}, (0, 16, 0)),
        ("MEAN", [(2, 10), (1,)], (2,), {}, (20 + 2, 0, 0)),
        ("SOFTMAX", [(10,)], (10,), {}, (30, 10, 10)),
        ("LayerNormalization", [(2, 10), (10,), (10,)], (2, 10), {}, (20 * 7 + 2 * 4, 0, 2)),
        ("Resize", [(1, 1, 2, 2)], (1, 1, 4, 4), {"mode": "linear"}, (16 * (4 + 3), 0, 0)),
        ("RFFT2D", [(1, 8), constant([1, 8])], (1, 5), {}, (5 * 8 * 3 // 2, 0, 0)),
        ("EMBEDDING_LOOKUP_SPARSE", [(6,), (6, 2), (2,), (6,), (100, 8)], (2, 8), {}, (2 * 6 * 8, 0, 0)),
    ],
)
def test_other_work(kind, inputs, output, attributes, flops_comparisons_nonlinear):
    counts = counts_of(kind, inputs, output, **attributes)
    assert (counts.flops, counts.comparisons, counts.nonlinear_ops) == flops_comparisons_nonlinear
    assert counts.macs == 0


def test_an_embedding_look_up_reads_only_its_rows():
    counts = counts_of("EMBEDDING_LOOKUP", [Tensor("ids", (3,), DType.INT32), (100, 8)], (3, 8))
    assert counts == Counts(bytes_read=3 * 32 + 3 * 4, bytes_written=3 * 32)


def test_a_name_means_something_only_in_its_dialect(monkeypatch):
    monkeypatch.setitem(RULES, Kind(Dialect.TOSA, "ADD"), rule_for(Kind(Dialect.TFLITE, "MUL")))
    register_operator("ADD", dialect="tosa")(lambda _: Counts(macs=7))
    assert counts_of("tosa ADD", [(3,), (3,)], (3,)).macs == 7
    assert counts_of("tflite ADD", [(3,), (3,)], (3,)).flops == 3
    assert counts_of("onnx ADD", [(3,), (3,)], (3,)) is None


def test_counts_add_and_repeat():
    assert 3 * (Counts(macs=2, adds=1) + Counts(adds=4)) == Counts(macs=6, adds=15)


@pytest.mark.parametrize(
    ("kind", "inputs", "attributes", "shapes"),
    [
        ("STRIDED_SLICE", [(4, 10), [1, 8], [2, 0], [1, -3]], {"shrink_axis_mask": 1, "end_mask": 2}, [(3,)]),
        (
            "STRIDED_SLICE",
            [(2, 3, 4), [0, 0], [0, 0], [1, 1]],
            {"ellipsis_mask": 1, "new_axis_mask": 2},
            [(2, 3, 4, 1)],
        ),
        ("SLICE", [(4, 10), [1, 2], [2, -1]], {}, [(2, 8)]),
        ("SPLIT_V", [(4, 10), [3, -1], 1], {}, [(4, 3), (4, 7)]),
        ("GATHER", [(2, 9, 4), (2, 5)], {"axis": 1, "batch_dims": 1}, [(2, 5, 4)]),
        ("SPACE_TO_BATCH_ND", [(1, 3, 4, 5), [2, 2], [[0, 1], [0, 0]]], {}, [(4, 2, 2, 5)]),
        ("BATCH_TO_SPACE_ND", [(4, 2, 2, 5), [2, 2], [[0, 1], [0, 0]]], {}, [(1, 3, 4, 5)]),
        ("DEPTH_TO_SPACE", [(1, 2, 3, 8)], {"block_size": 2}, [(1, 4, 6, 2)]),
        ("SQUEEZE", [(1, 3, 1)], {"squeeze_dims": (-1,)}, [(1, 3)]),
        ("ONE_HOT", [(2, 3), 7], {"axis": 1}, [(2, 7, 3)]),
        ("RANGE", [2, 9, 3], {}, [(3,)]),
        ("TILE", [(2, 3), [2, 5]], {}, [(4, 15)]),
        ("SUM", [(2, 3, 4), [0, -1]], {"keep_dims": True}, [(1, 3, 1)]),
    ],
)
def test_tflite_shapes(kind, inputs, attributes, shapes):
    """A tuple is an input's shape, and anything else a constant's values."""
    tensors = tuple(floats(item) if isinstance(item, tuple) else constant(item) for item in inputs)
    assert rule_for(Kind(Dialect.TFLITE, kind)).shape(Operator(kind, tensors, (), attributes)) == shapes
