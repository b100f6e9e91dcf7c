"""Tells a model's format from its first bytes, and says what to do with files that only look like models."""

import re
from pathlib import Path
from typing import Literal

from npuperf.errors import ModelError

_HEAD_BYTES = 1024
_FROM_PYTORCH = "export the network with torch.onnx.export and pass the .onnx file"
_FROM_KERAS = "convert it with tf.lite.TFLiteConverter and pass the .tflite file"
# How each kind of file starts, what it is, and what to do. The first match counts.
_IMPOSTORS = (
    (rb"\Z", "empty", "download or export the model again"),
    (rb"version https://git-lfs", "a Git LFS pointer, not the model", "fetch the real file with `git lfs pull`"),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)",
        "an HTML or XML page, not a model",
        "download the model again, from the link to the raw file",
    ),
    (rb"\x89HDF", "a Keras (HDF5) file", _FROM_KERAS),
    (rb"PK\x03\x04.{26}(metadata|config)\.json", "a Keras archive", _FROM_KERAS),
    (rb"PK\x03\x04.{26}[^/]*/(data|code|version|archive_format|\.data|byteorder)", "a PyTorch file", _FROM_PYTORCH),
    (rb"PK\x03\x04|\x1f\x8b", "a compressed archive", "unpack it and pass the .tflite or .onnx file inside"),
    (rb".{4}ET[0-9]{2}", "an ExecuTorch program", _FROM_PYTORCH),
    (rb".{4}ORTM", "in ONNX Runtime's own format", "pass the .onnx file that it was made from"),
    (rb"\x80[\x02-\x05]", "a PyTorch checkpoint or another Python pickle", _FROM_PYTORCH),
    (rb'.{4}\x00{4}\{"|GGUF', "a file of weights (safetensors or GGUF) with no graph", "export the network to ONNX"),
)


def model_format(path: Path) -> Literal["tflite", "onnx"]:
    if path.is_dir():
        hint = f"it is a SavedModel, so {_FROM_KERAS}" if (path / "saved_model.pb").exists() else "name a model in it"
        raise ModelError(f"{path} is a folder, not a .tflite or .onnx file: {hint}")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head[4:8] == b"TFL3":
        return "tflite"
    for start, what, remedy in _IMPOSTORS:
        if re.match(start, head, re.DOTALL):
            raise ModelError(f"{path} is {what}: {remedy}")
    suffix = path.suffix.lower()
    # ONNX has no signature, but its files start with field 1, the IR version.
    if suffix == ".onnx" or (head[0] == 0x08 and suffix != ".pb"):
        return "onnx"
    if suffix == ".pb":
        raise ModelError(f"{path} looks like a TensorFlow graph: {_FROM_KERAS}, or name it .onnx if it is ONNX")
    raise ModelError(f"{path} is neither a TFLite nor an ONNX model: pass a .tflite or .onnx file, or export it again")
