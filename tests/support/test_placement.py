import random
from dataclasses import replace

import pytest
from operator_cases import (
    convolution,
    graph_of,
    integers,
    like,
    operator,
    random_operator,
    random_tensor,
    reduction,
    tensor,
)
from placement_cases import CASES, FATAL_CASES, binary, image, split_dilation, unary, variable

from npuperf.backends.support import NPU_KINDS, place, prepare
from npuperf.graph import Constant, Graph
from npuperf.hardware.support import Support

U55, U85, GENERIC = (Support(operator_rules=rules) for rules in ("ethos-u55", "ethos-u85", "generic"))


def objection(op, support):
    return place(graph_of(op), support).get(op)


@pytest.mark.parametrize("name", CASES | FATAL_CASES)
def test_each_side_of_each_limit(name):
    op, refused_by = (CASES | FATAL_CASES)[name]
    assert {support.operator_rules for support in (U55, U85) if objection(op, support)} == refused_by


def test_an_objection_names_rule_value_and_remedy():
    found = objection(CASES["depthwise stride 4"][0], U55)
    assert (found.rule, found.found) == ("Strides must be at most 3.", "stride 4x4")
    assert "two layers" in found.remedy


@pytest.mark.parametrize(("axes", "found"), [((0,), None), ((0, 2), "axis 2")])
def test_only_the_batch_may_be_dynamic(axes, found):
    verdict = objection(unary("RELU", replace(image(), dynamic_axes=axes)), U55)
    assert (verdict and verdict.found[:6]) == found


def test_a_custom_operator_goes_by_its_own_name():
    assert objection(replace(unary("CUSTOM", image()), source_type="Decoder"), U85).found == "Decoder"


@pytest.mark.parametrize(
    "name", ["bilinear x3", "mean over depth", "depthwise stride 4", "int16 weights", "comparison"]
)
def test_generic_rules_have_no_ethos_limits(name):
    assert objection(CASES[name][0], GENERIC) is None


def test_generic_rules_refuse_floats():
    assert "float32" in objection(CASES["float"][0], GENERIC).found


@pytest.mark.parametrize(
    ("settings", "on_cpu"),
    [
        ({}, []),
        ({"precisions": ("int8",)}, ["ADD"]),
        ({"precisions": ("int16",)}, ["CONV_2D"]),
        ({"supported_operators": ("ADD",)}, ["CONV_2D"]),
        ({"supported_operators": ()}, ["CONV_2D", "ADD"]),
        ({"unsupported_operators": ("ADD",)}, ["ADD"]),
    ],
)
def test_the_config_narrows_support(settings, on_cpu):
    graph = graph_of(convolution(image(dtype="uint8")), binary("ADD", image(dtype="int16")))
    assert [op.kind for op in place(graph, Support(**settings))] == on_cpu


def test_ordinary_weights_are_not_read_and_may_be_absent():
    for constant in (Constant(lambda: pytest.fail("weights were read")), Constant(None)):
        weights = replace(tensor((8, 3, 3, 8)), constant=constant)
        assert objection(convolution(image(), weights=weights), U55) is None


def test_parameters_need_their_values():
    mean = reduction("MEAN", image(), [1, 2])
    absent = replace(mean, inputs=(mean.inputs[0], replace(mean.inputs[1], constant=Constant(None))))
    assert "has no values" in objection(absent, GENERIC).found


@pytest.mark.parametrize(
    ("extra", "found"),
    [
        ({}, None),
        ({1: None}, "a gate without weights"),
        ({9: image()}, "peepholes"),
        ({16: image()}, "a projection"),
        ({20: image()}, "layer normalisation"),
        ({19: tensor((1, 8), "opaque")}, "no state"),
    ],
)
def test_only_plain_lstms(extra, found):
    x = tensor((1, 4, 8))
    inputs = {0: x, 18: tensor((1, 8)), 19: tensor((1, 8), "int16")}
    inputs |= {position: tensor((8, 8), values=1) for position in range(1, 9)} | extra
    lstm = operator("UNIDIRECTIONAL_SEQUENCE_LSTM", [inputs.get(position) for position in range(24)], like(x))
    assert getattr(objection(lstm, U55), "found", None) == found


@pytest.mark.parametrize(("support", "dtype", "on_cpu"), [(U55, "int8", 3), (U85, "int8", 0), (U85, "float32", 5)])
def test_a_variable_stays_with_its_handle(support, dtype, on_cpu):
    assert len(place(graph_of(*variable(dtype)), support)) == on_cpu


def test_unused_results_are_dropped_but_effects_kept():
    kept, unused = variable("int8"), unary("FLOOR", image())
    graph = replace(graph_of(*kept), operators=(unused, *kept))
    assert prepare(graph, U55).operators == tuple(kept)


def test_prepare_leaves_an_ordinary_graph_alone():
    graph = graph_of(convolution(image()))
    assert prepare(graph, U55) is graph


@pytest.mark.parametrize(
    ("options", "kinds", "padding"),
    [
        ({}, ["CONV_2D"], "SAME"),
        ({"result": 8}, ["CONV_2D"], "VALID"),
        ({"result": 16}, ["PAD", "CONV_2D"], "VALID"),
        ({"one_dimensional": True}, ["RESHAPE", "CONV_2D", "RESHAPE"], "SAME"),
    ],
)
def test_a_split_dilation_is_restored(options, kinds, padding):
    graph = prepare(graph_of(*split_dilation(**options)), U55)
    dilated = graph.operators[kinds.index("CONV_2D")]
    assert [op.kind for op in graph.operators] == kinds
    assert (dilated.attributes["padding"], dilated.attributes["dilation_w_factor"]) == (padding, 2)
    # A 3-wide kernel dilated by 2 loses 4 columns.
    assert dilated.inputs[0].shape[2] - dilated.outputs[0].shape[2] == (4 if padding == "VALID" else 0)
    assert graph.operators[-1].outputs == graph.outputs


def test_a_split_dilation_whose_middle_is_an_output_stays():
    operators = split_dilation()
    graph = graph_of(*operators)
    graph = replace(graph, outputs=(*graph.outputs, operators[1].outputs[0]))
    assert prepare(graph, U55) is graph


def test_odd_operands_get_a_verdict():
    generator = random.Random(0)
    pick, kinds = generator.choice, [*sorted(NPU_KINDS), "SPACE_TO_BATCH_ND", "UNHEARD_OF"]
    odd = [
        None,
        tensor(()),
        tensor((), values=1),
        tensor((0, 3)),
        integers([]),
        integers([7, -9]),
        integers([0]),
        image(),
    ]
    verdicts = set()
    for _ in range(4000):
        op = random_operator(generator, random_tensor(generator))
        op = replace(
            op,
            kind=pick([op.kind, pick(kinds)]),
            inputs=tuple(pick([given, given, given, pick(odd)]) for given in op.inputs),
            outputs=pick([op.outputs] * 5 + [(), (pick(odd[1:]),)]),
            attributes=pick([op.attributes, {}, dict.fromkeys(op.attributes, 0)]),
        )
        graph = Graph("odd", (), op.outputs, (op,))
        for support in (U55, U85, GENERIC):
            verdicts.add(op in place(prepare(graph, support), support))
    assert verdicts == {True, False}
