"""The method by which TFLite Micro's `MicroMutableOpResolver` adds each kernel."""

from npuperf.graph.compiled import NPU_RUN
from npuperf.runtimes.tflite_micro.operators import TFLITE_MICRO

# Those that are not their operator's words, each with a capital.
_IRREGULAR = {
    NPU_RUN: "EthosU",
    "BATCH_MATMUL": "BatchMatMul",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
    "TFLite_Detection_PostProcess": "DetectionPostprocess",
    "TFLM_DECODE": "Decode",
}
_SIGNAL = "Signal"
# It has a kernel, which must be added by hand.
_WITHOUT_METHOD = "BasicClassifier"


def resolver_method(kind: str) -> str | None:
    """None for a kernel that the firmware must add itself."""
    if kind in _IRREGULAR:
        return f"Add{_IRREGULAR[kind]}"
    if kind not in TFLITE_MICRO.kernels or kind == _WITHOUT_METHOD:
        return None
    return "Add" + (kind.removeprefix(_SIGNAL) if kind.startswith(_SIGNAL) else kind.title().replace("_", ""))
