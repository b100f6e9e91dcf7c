"""Says what a file is, from its first bytes."""

import re
from pathlib import Path
from typing import Literal

from npuperf.errors import ModelError

HEAD_BYTES = 4096
_EXPORT = "Export it as .tflite or .onnx"
_PYTORCH = "it is a PyTorch or pickle file. Export the network with torch.onnx.export"
_KERAS = "it is a Keras or HDF5 file. Convert it with tf.lite.TFLiteConverter"
_OTHER_FORMATS = (
    (rb"\Z", "it is empty. Download or export it again"),
    (rb"version https://git-lfs", "it is a Git LFS pointer, not the model. Fetch the model with `git lfs pull`"),
    (rb"(\xef\xbb\xbf)?\s*<(?i:!doctype|html|head|\?xml)", "it is a web page or XML. Download the raw model file"),
    (rb"\x89HDF|PK\x03\x04.*(metadata\.json|config\.json|\.weights\.h5)", _KERAS),
    (rb"\x80[\x02-\x05]|PK\x03\x04.*(\.pkl|/data/|/version|archive_format)", _PYTORCH),
    (rb"PK\x03\x04|\x1f\x8b", "it is an archive. Unpack it, and pass the .tflite or .onnx file inside"),
    (rb"....ET\d\d", "it is an ExecuTorch program. Export the network that it came from with torch.onnx.export"),
    (rb"....ORTM", "it is in ONNX Runtime's .ort format. Pass the .onnx file that it was made from"),
    (rb'GGUF|.{4}\x00{4}\{"', f"it holds weights (GGUF or safetensors) but no graph. {_EXPORT}"),
)


def format_of(path: Path, head: bytes) -> Literal["tflite", "onnx"]:
    if head[4:8] == b"TFL3":
        return "tflite"
    for signature, message in _OTHER_FORMATS:
        if re.match(signature, head, re.DOTALL):
            raise ModelError(message)
    if path.suffix.lower() == ".pb" and b"onnx" not in head and path.stem in ("saved_model", "frozen_graph"):
        raise ModelError("it is a TensorFlow graph. Convert it with tf.lite.TFLiteConverter")
    # ONNX has no signature, but its writers put the IR version first.
    if head.startswith(b"\x08") or path.suffix.lower() == ".onnx":
        return "onnx"
    raise ModelError(f"it is neither a TFLite nor an ONNX model. {_EXPORT}")
