"""A .tflite or .pte file as firmware holds it: the initialiser of an array in C or C++ source."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from mmap import mmap

from npuperf.errors import ModelError
from npuperf.readers.limits import MAX_SOURCE_BYTES, check_size

C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ino")
_TEXT = rb'[^"\\\r\n]*+(?:\\.[^"\\\r\n]*+)*+'
# Literals are matched too, since they may hold what looks like a comment. What is not closed runs to the end of its
# line or of the file, so that nothing is scanned twice.
_LITERAL_OR_REMARK = re.compile(
    rb"""'\\?"'|"%s"?|//[^\r\n]*+|/\*.*?(?:\*/|\Z)|\\[\r\n]|#[ \t]*+(?!define)[^\r\n/]*+""" % _TEXT, re.DOTALL
)
# A file that is included between the braces has none of its own.
_NUMBERS = re.compile(rb"\{([-\w\s,]{15,}+)\}")
_BARE_NUMBERS = re.compile(rb"([-\w\s,]++)")
_STRINGS = re.compile(rb'=\s*+\{?((?:\s*+"%s")++)' % _TEXT)
_BARE_STRINGS = re.compile(rb'((?:\s*+"%s")++)[\s;]*+' % _TEXT)
_STRING = re.compile(rb'"(%s)"' % _TEXT)
_NUMBER = re.compile(rb"\s*+(-?)(?:0[xX]([0-9a-fA-F]{1,8})|(0[0-7]{0,8})|([0-9]{1,9}))[uUlL]*+\s*+")
# A bundle of a program and its tests is let through, to be refused by name.
_SIGNATURE = re.compile(rb"....(TFL3|ET\d\d|BP\d\d)", re.DOTALL)
# Numbers are split a piece at a time, since each takes some 40 bytes as an object.
_PIECE_BYTES = 2**16


def model_in(source: bytes | mmap) -> bytes:
    check_size(len(source), MAX_SOURCE_BYTES, "its source text", "Pass the .tflite or .pte file")
    models = [array for array in _arrays(_without_remarks(source)) if _SIGNATURE.match(array)]
    if len(models) > 1:
        raise ModelError(f"it holds {len(models)} models. Put the one to estimate in a file of its own")
    if not models:
        raise ModelError(
            "it holds no whole array of the bytes of a .tflite or .pte file. Pass the UTF-8 source file that lists "
            "the bytes, and not one that only declares or includes them, or pass the model's own file"
        )
    return bytes(models[0])


def _without_remarks(source: bytes | mmap) -> bytearray:
    """Spaces take the place of comments, directives and the ends of continued lines."""
    code = bytearray(source)
    if code.startswith(BOM_UTF8):
        code[: len(BOM_UTF8)] = b" " * len(BOM_UTF8)
    for match in _LITERAL_OR_REMARK.finditer(source):
        start, end = match.span()
        if source[start] not in b"'\"":
            code[start:end] = b" " * (end - start)
    return code


def _arrays(code: bytearray) -> Iterator[bytearray]:
    for bare, enclosed, decode in ((_BARE_NUMBERS, _NUMBERS, _from_numbers), (_BARE_STRINGS, _STRINGS, _from_strings)):
        whole = bare.fullmatch(code)
        for match in [whole] if whole else enclosed.finditer(code):
            yield decode(code, *match.span(1))


def _from_numbers(code: bytearray, start: int, end: int) -> bytearray:
    """Empty for an array of anything but bytes."""
    array = bytearray()
    while start < end:
        comma = code.find(b",", start + _PIECE_BYTES, end)
        stop = end if comma < 0 else comma
        elements = bytes(code[start:stop]).split(b",")
        if stop == end and not elements[-1].strip():
            elements.pop()
        # Thousands of elements have a few hundred spellings.
        values: dict[bytes, int] = {}
        for spelling in set(elements):
            if (value := _byte(spelling)) is None:
                return bytearray()
            values[spelling] = value
        array.extend(map(values.__getitem__, elements))
        start = stop + 1
    return array


def _byte(spelling: bytes) -> int | None:
    if not (match := _NUMBER.fullmatch(spelling)):
        return None
    sign, hexadecimal, octal, decimal = match.groups()
    value = int(sign + (hexadecimal or octal or decimal), 16 if hexadecimal else 8 if octal else 10)
    return value % 256 if -128 <= value <= 255 else None


def _from_strings(code: bytearray, start: int, end: int) -> bytearray:
    array = bytearray()
    for literal in _STRING.finditer(code, start, end):
        # Python has all of C's escapes but the one for a question mark.
        escaped = literal[1].replace(rb"\\", rb"\134").replace(rb"\?", b"?")
        try:
            array += escaped.decode("unicode_escape").encode("latin-1")
        except UnicodeError:
            return bytearray()
    return array
