import tracemalloc

import numpy as np
import pytest
from builders import Net
from tflite_writer import tflite_bytes
from torch_writer import program

import npuperf
from npuperf.readers.c_array import model_in


def network():
    net = Net((1, 8, 8, 4))
    net.conv(net.input, 16, 3)
    return tflite_bytes(net.graph())


MODEL = network()


def listed(spell, between=", "):
    lines = (between.join(map(spell, MODEL[at : at + 12])) for at in range(0, len(MODEL), 12))
    return ",\n  ".join(lines)


def quoted(spell):
    return "\n".join(f'  "{"".join(map(spell, MODEL[at : at + 20]))}"' for at in range(0, len(MODEL), 20))


HEX = listed("0x{:02x}".format)
XXD = f"unsigned char model_tflite[] = {{\n  {HEX}\n}};\nunsigned int model_tflite_len = {len(MODEL)};\n"
STYLES = {
    "xxd": XXD,
    "Windows": "\ufeff" + XXD.replace("\n", "\r\n"),
    "old Mac": ("// A model\n" + XXD).replace("\n", "\r"),
    "namespaces": f'#include "a.h" // {{1, 2}}\nnamespace n {{\nalignas(16) const uint8_t m[] ATTR = {{{HEX},}};\n}}',
    "comments": XXD.replace(",\n", ', /* 0x00, } */ // it\'s "more"\n') + "/* © */",
    "other arrays": f'const int sizes[] = {{1000, 2000, 3000, 4000}};\nconst char *name = "http://x";\n{XXD}',
    "decimal": f"const uint8_t m[{len(MODEL)}] = {{{listed(str, ',')}}};",
    "signed": f"const int8_t m[] = {{{listed(lambda byte: str(byte - 256 * (byte > 127)))}}};",
    "suffixes": f"uint8_t m[] {{{listed('0X{:X}U'.format)}}};",
    "included": HEX + ",\n",
    "included, with a heading": f"\ufeff/* Generated */\r\n#pragma once // twice\r\n{HEX}",
    "included strings": quoted("\\x{:02x}".format),
    "macro": "#define MODEL { \\\n" + HEX.replace("\n", " \\\n") + " }\n",
    "directives": XXD.replace("{\n", "{\n#if USED /* on\nboth */\n").replace("\n}", "\n#endif\n}"),
    "sketch": f"char quote = '\"'; /* an old one:\n{XXD} */\n{XXD}void setup() {{ Serial.begin(9600); }}",
    "hex string": "const char m[] =\n" + quoted("\\x{:02x}".format) + ";",
    "octal string": "const char m[] =\n" + quoted(lambda b: chr(b) if chr(b) in "TFL/" else f"\\{b:03o}") + ";",
}


@pytest.mark.parametrize("style", STYLES)
def test_the_array_is_the_file(style):
    assert model_in(STYLES[style].encode()) == MODEL


@pytest.mark.parametrize("suffix", [".cc", ".cpp", ".c", ".h", ".H", ".ino", ".inc"])
def test_an_array_is_estimated_like_its_file(tmp_path, suffix):
    (tmp_path / f"m{suffix}").write_text(XXD)
    (tmp_path / "m.tflite").write_bytes(MODEL)
    array, file = (npuperf.estimate(tmp_path / f"m{ending}", "ethos-u55.ini") for ending in (suffix, ".tflite"))
    assert array.summary == file.summary


def test_an_executorch_program_is_estimated_like_its_file(tmp_path):
    elements = ", ".join(map(hex, program()))
    (tmp_path / "m.h").write_text(f'__attribute__((section("model"), aligned(16))) char model_pte[] = {{{elements}}};')
    (tmp_path / "m.pte").write_bytes(program())
    array, file = (npuperf.estimate(tmp_path / name, "ethos-u55.ini") for name in ("m.h", "m.pte"))
    assert (array.summary, array.nn_macs) == (file.summary, 4 * 4 * 8 * 16)


def test_an_escaped_backslash_does_not_escape_a_question_mark():
    assert model_in(rb'char m[] = "0000TFL3\\?\?\\\?";') == rb"0000TFL3\??\?"


@pytest.mark.parametrize(
    ("element", "line"), [("0x{:02x}, ", "{}\n"), ("0x{:02x}, ", "{} // 16\n"), ("\\x{:02x}", '"{}"\n')]
)
def test_an_array_takes_one_copy_of_its_text_and_two_of_its_bytes(element, line):
    row = np.random.default_rng(0).bytes(16)
    head, rest = (line.format("".join(map(element.format, part))) for part in (b"0000TFL3", row))
    source = f"char m[] = {{{head}{rest * 2**14}}};".encode()
    tracemalloc.start()
    try:
        model = model_in(source)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert model == b"0000TFL3" + row * 2**14
    assert peak_bytes < len(source) + 3 * len(model) + 2**20


@pytest.mark.parametrize("opening", ["/* ", '\\"', '= "', "{1, ", "'\\", "= "])
def test_what_is_opened_again_and_again_and_never_closed_is_scanned_once(opening):
    """Scanning on from each would take some 10^11 steps."""
    assert model_in((XXD + opening * 300_000).encode()) == MODEL


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("extern const unsigned char model[];", "not one that only declares or includes them"),
        (XXD[: len(XXD) // 2], "no whole array"),
        (XXD + XXD, "it holds 2 models"),
        (XXD[: XXD.index(",", 300)] + "};", "truncated or damaged"),
        (f"char m[] = {{{', '.join(map(str, b'0000BP08'))}}};", "an ExecuTorch bundle"),
    ],
    ids=["declaration", "cut short", "two", "part of a model", "bundle"],
)
def test_other_sources_are_a_clear_error(tmp_path, source, message):
    (tmp_path / "m.cc").write_text(source)
    with pytest.raises(npuperf.ModelError, match=message):
        npuperf.load_model(tmp_path / "m.cc")
