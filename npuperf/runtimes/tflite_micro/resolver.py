"""The method by which TFLite Micro's `MicroMutableOpResolver` adds each kernel."""

from npuperf.graph.compiled import NPU_RUN

# Those that are not their operator's words, each with a capital.
_IRREGULAR = {
    NPU_RUN: "EthosU",
    "BATCH_MATMUL": "BatchMatMul",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
    "TFLite_Detection_PostProcess": "DetectionPostprocess",
}


def resolver_method(kind: str) -> str:
    return "Add" + _IRREGULAR.get(kind, kind.title().replace("_", ""))
