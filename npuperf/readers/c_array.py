"""A .tflite file as firmware holds it: the initialiser of an array in C or C++ source."""

import re

from npuperf.errors import ModelError

C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inc")
# A string may hold what looks like a comment, so strings are matched too, and kept.
_COMMENTS = re.compile(rb'("(?:[^"\\\n]|\\.)*+")|//[^\r\n]*+|/\*.*?\*/', re.DOTALL)
_NUMBERS = re.compile(rb"\{([-\w\s,]{15,}+)\}")
_STRINGS = re.compile(rb'=\s*+\{?((?:\s*+"(?:[^"\\\n]|\\.)*+")++)')
_STRING = re.compile(rb'"((?:[^"\\\n]|\\.)*+)"')
_NUMBER = re.compile(rb"\s*(-?)(?:0[xX]([0-9a-fA-F]{1,8})|(0[0-7]{0,8})|([0-9]{1,9}))[uUlL]*\s*")
_SIGNATURE = slice(4, 8)


def model_in(source: bytes) -> bytes:
    code = _COMMENTS.sub(lambda match: match[1] or b" ", source)
    arrays = [*map(_from_numbers, _NUMBERS.findall(code)), *map(_from_strings, _STRINGS.findall(code))]
    models = [array for array in arrays if array[_SIGNATURE] == b"TFL3"]
    if len(models) > 1:
        raise ModelError(f"it holds {len(models)} models. Put the one to estimate in a file of its own")
    if not models:
        raise ModelError(
            "it holds no whole array of the bytes of a .tflite file. Pass the UTF-8 source file that defines the "
            "array, and not a header that only declares it, or pass the .tflite file"
        )
    return models[0]


def _from_numbers(initialiser: bytes) -> bytes:
    """Empty for an array of anything but bytes."""
    elements = initialiser.rstrip().removesuffix(b",").split(b",")
    # Millions of elements have a few hundred spellings.
    values: dict[bytes, int] = {}
    for spelling in set(elements):
        if not (match := _NUMBER.fullmatch(spelling)):
            return b""
        sign, hexadecimal, octal, decimal = match.groups()
        value = int(sign + (hexadecimal or octal or decimal), 16 if hexadecimal else 8 if octal else 10)
        if not -128 <= value <= 255:
            return b""
        values[spelling] = value % 256
    return bytes(map(values.__getitem__, elements))


def _from_strings(literals: bytes) -> bytes:
    try:
        # Python has all of C's escapes but the one for a question mark.
        escaped = (re.sub(rb"\\\?|(\\.)", lambda match: match[1] or b"?", one) for one in _STRING.findall(literals))
        pieces = (piece.decode("unicode_escape") for piece in escaped)
        return "".join(pieces).encode("latin-1")
    except UnicodeError:
        return b""
