"""The kernels of LiteRT, the full TFLite, which runs under Linux."""

from npuperf.graph import Operator
from npuperf.runtimes.runtime import Refusal, Runtime, kernels_of
from npuperf.runtimes.tflite_family import BUILTIN_NAMES, refusal_by_builtin

_WITHOUT_KERNELS = ("CALL", "CONCAT_EMBEDDINGS", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES")
_OF_STABLEHLO = """
    ADD AND CASE COMPOSITE GATHER MAXIMUM MINIMUM MULTIPLY PAD REDUCE_WINDOW RNG_BIT_GENERATOR SCATTER SHIFT_LEFT
"""
_CUSTOM = "AudioSpectrogram Mfcc NumericVerify TFLite_Detection_PostProcess"
# MediaPipe's. Only the XNNPACK delegate takes it, in some forms, and a build may leave that out.
_DELEGATED = "Convolution2DTransposeBias"
_NAMES = [
    *(name for name in BUILTIN_NAMES if name not in _WITHOUT_KERNELS and not name.startswith("STABLEHLO_")),
    *(f"STABLEHLO_{name}" for name in _OF_STABLEHLO.split()),
    _CUSTOM,
]


def _refusal(runtime: Runtime, operator: Operator) -> Refusal | None:
    return runtime.may_lack(_DELEGATED) if operator.builtin == _DELEGATED else refusal_by_builtin(runtime, operator)


LITERT = Runtime(
    "LiteRT",
    "The full TFLite, as on the i.MX 93 and the Coral boards. The names are those that `ai-edge-litert` 2.4.1 finds. "
    "Types and shapes are not checked: it sizes tensors as it runs, and its converter writes only types that it takes. "
    "A `Flex` operator needs TensorFlow's own kernels, so declare it if your build links those.",
    kernels_of((name, None) for name in _NAMES),
    _refusal,
)
