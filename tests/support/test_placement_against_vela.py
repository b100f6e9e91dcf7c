"""The same operators fall back to the CPU here and in Vela. Start-up is most of Vela's time, so a model holds many."""

import random
from collections import Counter

import pytest
from operator_cases import graph_of, random_operator, random_tensor
from placement_cases import CASES, split_dilation, variable
from vela_oracle import compile_with_vela, vela_can_compile

from npuperf.backends.support import place, prepare
from npuperf.hardware.support import Support

pytestmark = [pytest.mark.vela, pytest.mark.parametrize("family", ["ethos-u55", "ethos-u85"])]


def assert_same_placement(operators, family, folder):
    graph, support = graph_of(*operators), Support(operator_rules=family)
    expected, _ = compile_with_vela(graph, f"{family}-256", folder)
    assert Counter(op.kind for op in place(prepare(graph, support), support)) == expected


@pytest.mark.parametrize("refused", [False, True])
def test_the_verdicts_of_the_unit_tests(family, refused, tmp_path):
    operators = [op for op, refused_by in CASES.values() if (family in refused_by) == refused]
    # On the U55, Vela fails on a bool input or output of the graph.
    operators = [op for op in operators if family == "ethos-u85" or op.outputs[0].dtype != "bool"]
    on_cpu, _ = compile_with_vela(graph_of(*operators), f"{family}-256", tmp_path)
    assert on_cpu == Counter(op.kind for op in operators if refused)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_variables(family, dtype, tmp_path):
    assert_same_placement(variable(dtype), family, tmp_path)


def test_split_dilations(family, tmp_path):
    variants = [{}, {"result": 8}, {"result": 16}, {"one_dimensional": True}, {"activation": "RELU"}]
    assert_same_placement([op for options in variants for op in split_dilation(**options)], family, tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_random_operators(family, seed, tmp_path):
    generator = random.Random(seed)
    operators = [random_operator(generator, random_tensor(generator)) for _ in range(30)]
    assert_same_placement([op for op in operators if vela_can_compile(op, family)], family, tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_random_networks(family, seed, tmp_path):
    generator = random.Random(seed)
    operators, tensors = [], [random_tensor(generator) for _ in range(2)]
    while len(operators) < 16:
        op = random_operator(generator, generator.choice(tensors[-4:]))
        result = op.outputs[0]
        if (
            vela_can_compile(op, family)
            and 0 < len(result.shape) <= 5
            and result.elements < 20_000
            and result.dtype != "bool"
        ):
            operators.append(op)
            tensors.append(result)
    assert_same_placement(operators, family, tmp_path)
