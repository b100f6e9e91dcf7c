"""Models that are objects and not files, as the bytes that a file of them would hold."""

import io
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from npuperf.errors import ModelError

if TYPE_CHECKING:
    import onnx

ONNX_PATH = Path("model.onnx")
_KINDS = "a path, bytes, a binary file, an onnx.ModelProto, an ExportedProgram, or an nn.Module with example_inputs"


def _is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: whoever holds such an object has imported its library."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def is_module(model: object) -> bool:
    return _is_instance(model, "torch.nn", "Module")


def is_onnx_model(model: object) -> TypeGuard["onnx.ModelProto"]:
    return _is_instance(model, "onnx", "ModelProto")


def is_in_memory(model: object) -> bool:
    is_graph = is_onnx_model(model) or _is_instance(model, "torch.export", "ExportedProgram")
    return is_graph or is_module(model) or isinstance(model, bytes | bytearray | memoryview) or hasattr(model, "read")


def as_file(model: Any, example_inputs: Any) -> tuple[bytes, Path]:
    """The bytes, and a path that names the model. External weights are looked for beside it."""
    if not is_in_memory(model):
        raise ModelError(f"a {type(model).__name__} is not a model. Pass {_KINDS}")
    if is_module(model):
        return _saved(_exported(model, example_inputs)), Path(f"{type(model).__name__}.pt2")
    if _is_instance(model, "torch.export", "ExportedProgram"):
        return _saved(model), Path("model.pt2")
    if is_onnx_model(model):
        return _serialised(model), ONNX_PATH
    if not hasattr(model, "read"):
        return bytes(model), Path("model")
    if isinstance(model, io.TextIOBase):
        raise ModelError("the model's file is open as text. Open it with mode 'rb'")
    # A buffer that was just written to stands at its end.
    data = model.getvalue() if isinstance(model, io.BytesIO) else model.read()
    name = getattr(model, "name", None)
    return data, Path(name if isinstance(name, str) else "model")


def _serialised(proto: Any) -> bytes:
    from google.protobuf.message import EncodeError

    try:
        return bytes(proto.SerializeToString())
    except (EncodeError, ValueError):
        raise ModelError("the model is over 2 GB. Save it with external data, and pass its path") from None


def _exported(module: Any, example_inputs: Any) -> Any:
    """As it would be after eval(). The module is left as it was."""
    name = type(module).__name__
    if example_inputs is None:
        raise ModelError(f"{name} is an nn.Module, and needs inputs, as in example_inputs=(torch.zeros(1, 3, 96, 96),)")
    if isinstance(example_inputs, Mapping):
        arguments, keywords = (), dict(example_inputs)
    else:
        arguments, keywords = (
            tuple(example_inputs) if isinstance(example_inputs, tuple | list) else (example_inputs,),
            {},
        )
    modes = {part: part.training for part in module.modules()}
    try:
        for part in modes:
            part.training = False
        return sys.modules["torch"].export.export(module, arguments, keywords)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:300]
        raise ModelError(f"torch.export cannot export {name}: {reason}. Check example_inputs") from error
    finally:
        for part, mode in modes.items():
            part.training = mode


def _saved(program: Any) -> bytes:
    file = io.BytesIO()
    try:
        sys.modules["torch"].export.save(program, file)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:300]
        raise ModelError(f"torch.export cannot save the program: {reason}. Return plain tensors from it") from error
    return file.getvalue()
