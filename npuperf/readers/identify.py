"""Says what a file is, from its first bytes."""

import re
from pathlib import Path
from typing import Literal

from npuperf.errors import ModelError
from npuperf.readers.c_array import C_SUFFIXES

HEAD_BYTES = 4096
_EXPORT = "Export it as .tflite, .onnx or .pt2"
_PYTORCH = "it is a PyTorch or pickle file. Export the network with torch.export.export and torch.export.save"
_KERAS = "it is a Keras or HDF5 file. Convert it with tf.lite.TFLiteConverter"
_OTHER_FORMATS = (
    (rb"\Z", "it is empty. Download or export it again"),
    (rb"version https://git-lfs", "it is a Git LFS pointer, not the model. Fetch the model with `git lfs pull`"),
    (rb"(\xef\xbb\xbf)?\s*<(?i:!doctype|html|head|\?xml)", "it is a web page or XML. Download the raw model file"),
    (rb"\x89HDF|PK\x03\x04.*(metadata\.json|config\.json|\.weights\.h5)", _KERAS),
    (rb"\x80[\x02-\x05]|PK\x03\x04.*(\.pkl|/data/|/version|archive_format)", _PYTORCH),
    (rb"PK\x03\x04|\x1f\x8b", "it is an archive. Unpack it, and pass the .tflite or .onnx file inside"),
    (rb"....BP\d\d", "it is an ExecuTorch bundle of a program and its tests. Pass the .pte file that it holds"),
    (rb"....FT\d\d", "it holds ExecuTorch's weights but no program. Pass the .pte file"),
    (rb"....ORTM", "it is in ONNX Runtime's .ort format. Pass the .onnx file that it was made from"),
    (rb'GGUF|.{4}\x00{4}\{"', f"it holds weights (GGUF or safetensors) but no graph. {_EXPORT}"),
)


Format = Literal["tflite", "onnx", "c", "tosa", "pt2", "pte"]
_SIGNATURES: dict[Format, bytes] = {
    "tflite": rb"....TFL3",
    "tosa": rb"....TOSA",
    "pte": rb"....ET\d\d",
    # The name of the archive's first entry.
    "pt2": rb"PK\x03\x04.{26}[^\0]*?(/data/(weights|constants|sample)|/models/|archive_format|serialized_exp)",
}


def format_of(path: Path, head: bytes) -> Format:
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return name
    for signature, message in _OTHER_FORMATS:
        if re.match(signature, head, re.DOTALL):
            raise ModelError(message)
    if path.suffix.lower() in C_SUFFIXES:
        return "c"
    if path.suffix.lower() == ".pb" and b"onnx" not in head and path.stem in ("saved_model", "frozen_graph"):
        raise ModelError("it is a TensorFlow graph. Convert it with tf.lite.TFLiteConverter")
    # ONNX has no signature, but its writers put the IR version first.
    if head.startswith(b"\x08") or path.suffix.lower() == ".onnx":
        return "onnx"
    raise ModelError(f"it is neither a TFLite nor an ONNX model, nor one from PyTorch or TOSA. {_EXPORT}")
