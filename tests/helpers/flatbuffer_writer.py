"""Writes a flatbuffer from plain values. A table is a list of its fields, in the schema's order."""

import flatbuffers
import numpy as np

_SCALARS = {
    "int8": "Int8",
    "uint8": "Uint8",
    "int32": "Int32",
    "uint32": "Uint32",
    "int64": "Int64",
    "uint64": "Uint64",
}
_SCALARS |= {"bool": "Bool", "float64": "Float64"}


def flatbuffer(root, identifier):
    """Fields are None, NumPy scalars or arrays, text, bytes, tables, and tuples of text or of tables."""
    builder = flatbuffers.Builder()
    builder.ForceDefaults(True)

    def offset(value):
        if isinstance(value, str):
            return builder.CreateString(value)
        if isinstance(value, bytes):
            return builder.CreateByteVector(value)
        if isinstance(value, np.ndarray):
            return builder.CreateNumpyVector(value)
        if isinstance(value, tuple):
            items = list(map(offset, value))
            builder.StartVector(4, len(items), 4)
            for item in reversed(items):
                builder.PrependUOffsetTRelative(item)
            return builder.EndVector()
        fields = [one if one is None or isinstance(one, np.generic) else offset(one) for one in value]
        builder.StartObject(len(fields))
        for slot, one in enumerate(fields):
            if isinstance(one, np.generic):
                getattr(builder, f"Prepend{_SCALARS[one.dtype.name]}Slot")(slot, one.item(), 0)
            elif one is not None:
                builder.PrependUOffsetTRelativeSlot(slot, one, 0)
        return builder.EndObject()

    builder.Finish(offset(root), identifier)
    return bytes(builder.Output())


def ints(*numbers):
    return np.array(numbers, np.int32)
