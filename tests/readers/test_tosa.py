import subprocess

import numpy as np
import pytest
from flatbuffer_writer import ints
from tosa_writer import WEIGHT_FORMS, Tosa, attending, convolutional, with_weights

import npuperf
from npuperf import ModelError
from npuperf.graph import Dialect, Kind
from npuperf.ops import rule_for
from npuperf.readers.tosa.schema import OPERATORS


def passes(net, config="ethos-u85.ini"):
    return [row["operators"] for row in npuperf.estimate(net.bytes(), config).pass_rows]


def test_macs_are_those_of_the_layers():
    convolution, depthwise, transposed = 8 * 8 * 16 * 27, 8 * 8 * 16 * 9, 4 * 4 * 16 * (4 * 2 * 2)
    for net, macs in ((convolutional(), convolution + depthwise + transposed), (attending(), 2 * 4 * 4 * 8)):
        analysis, result = npuperf.analyze(net.bytes()), npuperf.estimate(net.bytes(), "ethos-u85.ini")
        assert (analysis.totals.macs, result.nn_macs) == (macs, macs)
        assert not analysis.uncounted and not result.fallbacks


def test_zero_points_and_multipliers_are_not_parameters():
    net = Tosa((1, 4, 4, 8))
    net.conv(net.input, 16)
    assert npuperf.analyze(net.bytes()).totals.params == 8 * 16 + 16


@pytest.mark.parametrize("form", WEIGHT_FORMS)
def test_weights_stay_constant_while_no_byte_of_them_moves(form):
    result, plain = (npuperf.estimate(with_weights(one).bytes(), "ethos-u55.ini") for one in (form, "plain"))
    if WEIGHT_FORMS[form][1]:
        assert (result.fallbacks, result.nn_macs) == ((), 4 * 4 * 16 * 8)
        assert result.summary == plain.summary
        assert npuperf.analyze(with_weights(form).bytes()).totals.params == 8 * 16 + 16
    else:
        assert [one.operator_type for one in result.fallbacks] == ["CONV2D"]


@pytest.mark.vela
@pytest.mark.parametrize("form", WEIGHT_FORMS)
def test_vela_takes_the_same_weights_as_constant_and_takes_tosa_1_1(form, tmp_path):
    (tmp_path / "m.tosa").write_bytes(with_weights(form).bytes(version=(1, 1)))
    command = ["vela", "m.tosa", "--accelerator-config", "ethos-u55-128"]
    assert (subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0) == WEIGHT_FORMS[form][1]


def test_ignore_ops_is_ignored_as_vela_ignores_it():
    config = npuperf.load_config("ethos-u55.ini", ignore_ops="CONV_2D,CONV2D")
    result = npuperf.estimate(with_weights("plain").bytes(), config)
    assert not result.fallbacks and any("ignores --ignore-ops" in note for note in result.notes)


def test_a_later_minor_version_is_read_alike():
    old, new = (npuperf.estimate(convolutional().bytes(version=(1, minor)), "ethos-u85.ini") for minor in (0, 1))
    assert new.summary == old.summary


def test_every_operator_of_the_specification_that_does_work_has_a_rule():
    uncounted = {kind for kind in OPERATORS.values() if not rule_for(Kind(Dialect.TOSA, kind))}
    assert uncounted == {"CONST", "CONST_SHAPE", "VARIABLE", "CUSTOM", "COND_IF", "WHILE_LOOP"}


def test_rescales_go_into_the_operators_beside_them():
    net = Tosa((1, 4, 4, 8))
    x = net.conv(net.input, 8)
    net.rescale(net.op("ADD", [net.widen(x), net.widen(net.input)], dtype="int32"))
    assert passes(net, "ethos-u55.ini") == ["CONV2D", "ADD"]


def test_a_rescale_stays_only_if_two_operators_share_it():
    net = Tosa((1, 4, 4, 8))
    wide = net.widen(net.input)
    square = net.rescale(net.op("MUL", [wide, wide, net.constant([0])], dtype="int32"))
    assert passes(net) == ["MUL"]
    net.rescale(net.op("MUL", [wide, net.widen(square), net.constant([0])], dtype="int32"))
    assert " ".join(passes(net)) == "RESCALE MUL RESCALE RESCALE MUL RESCALE"


def test_what_the_u55_lacks_is_named_since_vela_has_no_fallback():
    result = npuperf.estimate(attending().bytes(), "ethos-u55.ini")
    assert [one.operator_type for one in result.fallbacks] == ["GATHER"]
    assert any("no CPU fallback" in note and "GATHER" in note for note in result.notes)


def test_a_3d_convolution_keeps_its_macs_on_the_npu():
    net = Tosa((1, 5, 4, 4, 2))
    net.layer("CONV3D", net.input, (8, 3, 1, 1, 2), (1, 3, 4, 4, 8), [ints(*[0] * 6), ints(1, 1, 1), ints(1, 1, 1)])
    result = npuperf.estimate(net.bytes(), "ethos-u85.ini")
    assert (result.nn_macs, result.fallbacks) == (3 * 4 * 4 * 8 * (3 * 2), ())


def test_a_float_graph_is_quantised_unless_asked_otherwise():
    net = Tosa((1, 4, 4, 8), "float32")
    net.op("SIGMOID", [net.input], dtype="float32")
    on_cpu = [len(npuperf.estimate(net.bytes(), "ethos-u55.ini", precision=one).fallbacks) for one in ("int8", "as-is")]
    assert on_cpu == [0, 1]


def test_the_dearer_branch_is_counted():
    net, small, large = (Tosa((1, 4, 4, 8), name=name) for name in ("main", "small", "large"))
    small.conv(small.input, 8)
    large.conv(large.input, 8, 3)
    net.bodies = [small, large]
    net.op("COND_IF", [net.constant([1], "bool"), net.input], (1, 4, 4, 8), attributes=["small", "large"])
    assert npuperf.analyze(net.bytes()).totals.macs == 4 * 4 * 8 * 72


@pytest.mark.parametrize(
    ("dtype", "data", "values"),
    [("int48", b"\xfe" + b"\xff" * 5 + b"\0\0\0\0\0\1", [-2, 2**40]), ("int4", b"\x7f", [-1, 7])],
)
def test_packed_constants_are_unpacked(dtype, data, values):
    net = Tosa((2,), dtype)
    net.op("ADD", [net.input, net.append("CONST", [], net.tensor((2,), dtype, data))], dtype=dtype)
    assert npuperf.load_model(net.bytes()).operators[0].inputs[1].values().tolist() == values


def test_a_custom_operator_is_listed_by_its_name():
    net = Tosa((1, 8))
    net.op("CUSTOM", [net.input], attributes=["Warp", "vendor"])
    assert [one.type for one in npuperf.analyze(net.bytes()).uncounted] == ["CUSTOM.Warp"]


def with_one(kind, shape=None, dtype="int8", attributes=()):
    net = Tosa((2, 3))
    net.op(kind, [net.input], shape, dtype, attributes)
    return net.bytes()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (convolutional().bytes(version=(2, 0)), "TOSA 2.0, and only TOSA 1 "),
        (convolutional().bytes(version=(0, 80)), "TOSA 0.80"),
        (convolutional().bytes()[:900], "truncated or damaged TOSA"),
        (with_one(200), "operator number 200"),
        (with_one("ABS", dtype=17), "type number 17"),
        (with_one("ABS", shape=(-1, 3)), "open shape"),
        (with_one("TRANSPOSE", (2, 3), attributes=[ints(1, 0)]), r"TRANSPOSE .* must have the shape \(3, 2\)"),
        (with_one("REDUCE_MAX", (2, 1), attributes=[np.int32(2)]), "its axis must exist"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_outside_the_specification_is_named(data, message):
    with pytest.raises(ModelError, match=message):
        npuperf.load_model(data)


def test_shapes_cannot_be_changed():
    with pytest.raises(ModelError, match="shapes are settled"):
        npuperf.load_model(convolutional().bytes(), dims={"batch": 2})
