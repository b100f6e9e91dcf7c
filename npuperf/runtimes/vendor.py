"""A runtime whose kernels are not known, such as a vendor's own."""

from npuperf.graph import Operator
from npuperf.ops import rule_for
from npuperf.runtimes.runtime import Refusal, Runtime
from npuperf.runtimes.tflite_family import BUILTIN_NAMES


def _refusal(runtime: Runtime, operator: Operator) -> Refusal:
    name = operator.builtin or operator.type_name
    return runtime.may_lack(name) if name in BUILTIN_NAMES or rule_for(operator) else runtime.lacks(name)


VENDORS = Runtime(
    "the vendor's runtime",
    "The kernels of ST's runtime on the STM32N6, and of any host with `runtime=other`, are not known. If an operator "
    "is left to the CPU, `runs` is empty. Only an unknown custom operator is taken not to run.",
    {},
    _refusal,
)
