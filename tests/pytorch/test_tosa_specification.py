"""The TOSA reader against the schema and the test generator that Arm publishes with the specification."""

from importlib import import_module
from importlib.metadata import files
from random import Random
from unittest.mock import patch

import pytest
import tosa_writer
from generator import tosa_verif_build_tests
from generator.tosa_test_gen import TosaTestGen
from tosa.DType import DType
from tosa.Op import Op
from tosa.TosaGraph import TosaGraph

import npuperf
from npuperf.readers.tosa import schema

CASES_AN_OPERATOR = 3
FLAGS = """
    --tosa-version 1.0 --profile tosa-pro-int tosa-pro-fp --extension tosa-ext-controlflow tosa-ext-fft
    --no-special-tests --tensor-dim-range 4,12 --target-dtype int8 int32 bool fp32 --target-rank 3 4 5
    --max-conv-padding 1 --max-conv-dilation 2 --max-conv-stride 2 --max-pooling-kernel 2
"""
# It also writes operators of the next version, whichever it is asked for.
ONLY_1_0 = "(?!dim|.*(shape$|adaptive|block_scaled))|reshape$"
# The generator has no cases for these in those profiles.
NOT_GENERATED = {"CUSTOM", "VARIABLE", "VARIABLE_READ", "VARIABLE_WRITE"}


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder, every_case = tmp_path_factory.mktemp("tosa"), TosaTestGen.genOpTestList

    def a_few(*arguments, **keywords):
        cases = every_case(*arguments, **keywords)
        return Random(0).sample(cases, min(len(cases), CASES_AN_OPERATOR))

    library = next(file.locate() for file in files("tosa-tools") if "tosa_reference_generate_lib" in file.name)
    with patch.object(TosaTestGen, "genOpTestList", a_few):
        paths = "-o", str(folder), "--generate-lib-path", str(library)
        tosa_verif_build_tests.main([*paths, "--filter", ONLY_1_0, *FLAGS.split()])
        # It writes no transform of under 1,000 values.
        tosa_verif_build_tests.main([*paths, "--filter", "r?fft", *FLAGS.split(), "--tensor-dim-range", "64,65"])
    return sorted(folder.rglob("*.tosa"))


def main_block(data):
    return TosaGraph.GetRootAs(data).Regions(0).Blocks(0)


def operators_in(data):
    block = main_block(data)
    return [block.Operators(at) for at in range(block.OperatorsLength())]


def test_operators_and_types_have_the_schemas_numbers():
    assert {number: getattr(Op, name) for number, name in schema.OPERATORS.items()} == {n: n for n in schema.OPERATORS}
    assert max(schema.OPERATORS) == Op.CONST_SHAPE
    bits = {"BOOL": 8, "INT4": 4, "INT8": 8, "INT16": 16, "INT32": 32, "INT48": 64}
    bits |= {"FP32": 32, "FP16": 16, "BF16": 16, "FP8E4M3": 8, "FP8E5M2": 8}
    expected = {getattr(DType, name): (width, "F" in name) for name, width in bits.items()}
    assert {number: (dtype.bits, dtype.is_float) for number, dtype in schema.TYPES.items()} == expected


def test_every_operator_is_read_counted_and_estimated(generated):
    """The reader works out each output's shape, and refuses a file that states another."""
    seen = set()
    for path in generated:
        seen.update(schema.OPERATORS[one.Op()] for one in operators_in(path.read_bytes()))
        assert not npuperf.analyze(path).uncounted, path.parent.name
        for config in ("ethos-u55.ini", "ethos-u85.ini"):
            assert npuperf.estimate(path, config).nn_macs == npuperf.analyze(path).totals.macs, path.parent.name
    assert set(schema.OPERATORS.values()) - seen == NOT_GENERATED


@pytest.mark.parametrize("name", ["Conv2d", "Conv3d", "DepthwiseConv2d", "TransposeConv2d", "AvgPool2d", "MaxPool2d"])
def test_windows_are_those_that_the_schemas_own_reader_finds(name, generated):
    reader, checked = getattr(import_module(f"tosa.{name}Attribute"), f"{name}Attribute"), 0
    for path in generated:
        for theirs in operators_in(path.read_bytes()):
            if (kind := schema.OPERATORS[theirs.Op()]).replace("_", "") != name.upper():
                continue
            (ours,) = (one for one in npuperf.load_model(path).operators if one.kind == kind)
            stored = reader()
            stored.Init(theirs.Attribute().Bytes, theirs.Attribute().Pos)
            for key, values in ours.attributes.items():
                assert list(values) == getattr(stored, f"{key.title().replace('_', '')}AsNumpy")().tolist()
                checked += 1
    assert checked


def test_the_other_tests_files_follow_the_schema():
    net = tosa_writer.convolutional()
    assert [one.Op() for one in operators_in(net.bytes())] == [number for number, *_ in net.operators]
    block = main_block(net.bytes())
    assert [block.Tensors(at).Name().decode() for at in range(block.TensorsLength())] == list(net.shape_of)
