"""The numbers in our readers against ExecuTorch's schema, and PyTorch's."""

import re
from importlib.resources import files

import pytest
import torch
import torch_writer
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.exir.tensor import get_scalar_type
from torch._export.serde import schema, serialize

from npuperf.readers.torch import archive, exported, named_data, program

PROGRAM_SCHEMA = re.sub("//.*", "", (files("executorch.schema") / "program.fbs").read_text(encoding="utf-8"))


def is_same_type(ours, theirs):
    return (ours.bits, ours.is_float) == (8 * theirs.itemsize, theirs.is_floating_point)


@pytest.mark.parametrize(
    ("union", "members"), [("KernelTypes", program.VALUE_KINDS), ("InstructionArguments", program.INSTRUCTIONS)]
)
def test_unions_have_the_schemas_members_in_its_order(union, members):
    assert tuple(re.findall(r"\w+", re.search(rf"union {union} {{(.*?)}}", PROGRAM_SCHEMA, re.DOTALL)[1])) == members


def test_versions_are_those_of_the_schemas():
    assert f'file_identifier "{program.IDENTIFIER.decode()}"' in PROGRAM_SCHEMA
    data_schema = (files("executorch.extension.flat_tensor.serialize") / "flat_tensor.fbs").read_text(encoding="utf-8")
    assert f'file_identifier "{named_data.DATA_IDENTIFIER.decode()}"' in data_schema
    assert schema.SCHEMA_VERSION == (archive.SCHEMA_MAJOR, archive.SCHEMA_MINOR)


def test_types_have_the_schemas_numbers():
    for dtype, number in serialize._TORCH_TO_SERIALIZE_DTYPE.items():
        assert dtype is torch.complex32 or is_same_type(exported.TYPES[number], dtype), dtype
    for number in (*range(8), 11, 15):
        assert is_same_type(program.TYPES[number], get_scalar_type(number))


@pytest.mark.parametrize("in_segment", [False, True])
def test_the_other_tests_programs_follow_the_schema(in_segment):
    (plan,) = deserialize_pte_binary(torch_writer.program(in_segment=in_segment)).program.execution_plan
    calls = [type(one.instr_args).__name__ for one in plan.chains[0].instructions]
    assert calls == ["KernelCall", "DelegateCall", "KernelCall", "KernelCall"]
    assert (plan.name, plan.delegates[0].id, plan.operators[-1].name) == ("forward", "EthosUBackend", "aten::sigmoid")
