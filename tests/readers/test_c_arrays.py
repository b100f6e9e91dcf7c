import pytest
from builders import Net
from tflite_writer import tflite_bytes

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
    "hex string": "const char m[] =\n" + quoted("\\x{:02x}".format) + ";",
    "octal string": "const char m[] =\n" + quoted(lambda b: chr(b) if chr(b) in "TFL/" else f"\\{b:03o}") + ";",
}


@pytest.mark.parametrize("style", STYLES)
def test_the_array_is_the_file(style):
    assert model_in(STYLES[style].encode()) == MODEL


@pytest.mark.parametrize("suffix", [".cc", ".cpp", ".c", ".h", ".H"])
def test_an_array_is_estimated_like_its_file(tmp_path, suffix):
    (tmp_path / f"m{suffix}").write_text(XXD)
    (tmp_path / "m.tflite").write_bytes(MODEL)
    array, file = (npuperf.estimate(tmp_path / f"m{ending}", "ethos-u55.ini") for ending in (suffix, ".tflite"))
    assert array.summary == file.summary


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("extern const unsigned char model[];", "not a header that only declares it"),
        (XXD[: len(XXD) // 2], "no whole array"),
        (XXD + XXD, "it holds 2 models"),
        (XXD[: XXD.index(",", 300)] + "};", "truncated or damaged"),
    ],
    ids=["declaration", "cut short", "two", "part of a model"],
)
def test_other_sources_are_a_clear_error(tmp_path, source, message):
    (tmp_path / "m.cc").write_text(source)
    with pytest.raises(npuperf.ModelError, match=message):
        npuperf.load_model(tmp_path / "m.cc")
