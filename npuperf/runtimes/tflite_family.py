"""What the runtimes of .tflite files share: how they find an operator's kernel."""

from npuperf.graph import Operator
from npuperf.ops import rule_for
from npuperf.readers.tflite.newer_schema import BUILTINS
from npuperf.runtimes.runtime import Refusal, Runtime

BUILTIN_NAMES = frozenset(BUILTINS.values()) - {"CUSTOM"}
# The builtin that a converter needs for an ONNX operator which is not converted here, since no NPU runs it.
_CONVERTED_TO = {
    "CumSum": "CUMSUM",
    "LRN": "LOCAL_RESPONSE_NORMALIZATION",
    "NonMaxSuppression": "NON_MAX_SUPPRESSION_V4",
    "NonZero": "WHERE",
    "OneHot": "ONE_HOT",
    "ReverseSequence": "REVERSE_SEQUENCE",
    "ScatterND": "SCATTER_ND",
    "TopK": "TOPK_V2",
    "Unique": "UNIQUE",
}


def refusal_by_builtin(runtime: Runtime, operator: Operator) -> Refusal | None:
    if not (kind := operator.builtin):
        return _before_conversion(runtime, operator)
    if kind not in runtime.kernels:
        # A builtin that is newer than our schema may have a kernel in a newer runtime.
        return runtime.may_lack(kind) if kind.startswith("BUILTIN_") else runtime.lacks(kind)
    for condition in runtime.kernels[kind]:
        if found := condition.check(operator):
            return Refusal(kind, f"{runtime.name}'s {kind} needs {condition.text}", found)
    return None


def _before_conversion(runtime: Runtime, operator: Operator) -> Refusal | None:
    if kind := _CONVERTED_TO.get(operator.kind):
        return None if kind in runtime.kernels else runtime.lacks(kind)
    # A converter may write an operator that it knows with several builtins.
    return runtime.may_lack(operator.type_name) if rule_for(operator) else runtime.lacks(operator.type_name)
