"""Source names for a compiled file's passes."""

import json
import struct
import subprocess

import pytest
from assembler import small_network, write_small_network
from builders import Net
from command_line import run
from tflite_writer import write_tflite

import npuperf

NAMES = ["stem/conv", 'stem/"depth", wise', "=head"]
# The layer of each kernel: two take turns for four stripes, and the last has two slices.
LAYERS = [0, 1] * 4 + [2, 2]


def kernel_offsets():
    """A word with bit 14 set is followed by its value, and codes 2 and 3 start convolutions."""
    words, at = small_network().words, 0
    while at < len(words):
        if words[at] & 0xFFFF in (2, 3):
            yield at * struct.calcsize("I")
        at += 2 if words[at] & 0x4000 else 1


def database(path, *, shift=0, side=8, has_names=True):
    quoted = ['"' + name.replace('"', '""') + '"' for name in NAMES]
    queue = zip(kernel_offsets(), LAYERS, strict=True)
    tables = {
        "source": ["id,operator,ext_key", "0,Conv2D,0", "1,DepthwiseConv2D,1", "2,Conv2D,4"],
        "optimised": ["id,source_id", "12,0", "11,1", "10,2"],
        "queue": ["offset,cmdstream_id,optimised_id,scheduled_id"]
        + [f"{offset + shift},1,{12 - layer},{20 + layer}" for offset, layer in queue],
        "perf_debug": ["id,ofm_shape_n,ofm_shape_h,ofm_shape_w,ofm_shape_c"]
        + [f"{20 + layer},1,{side},{side},{channels}" for layer, channels in enumerate((16, 16, 32))],
    }
    if has_names:
        tables["perf"] = ["source_id,name", "0,a first step", *(f"{at},{name}" for at, name in enumerate(quoted))]
    parts = (
        '<table name="{}"><![CDATA[\n{}\n]]></table>'.format(name, "\n".join(rows)) for name, rows in tables.items()
    )
    path.write_text(f"<debug>{''.join(parts)}</debug>")
    return path


@pytest.fixture
def model(tmp_path):
    return write_small_network(tmp_path / "model_vela.tflite")


def test_passes_buffers_and_counts_have_the_names(model, tmp_path):
    path = database(tmp_path / "debug.xml")
    result = json.loads(run("estimate", model, "--debug-db", path, "--format", "json").out)
    assert [row["name"] for row in result["passes"]] == NAMES
    assert {NAMES[0], f"{NAMES[2]} (staged)"} <= {one["name"] for one in result["allocations"]}
    assert NAMES[0] in run("analyze", model, "--debug-db", path).out
    assert NAMES[0] in run("compare", model, "--debug-db", path, "--vs-set", "core_clock=1e8").out


def test_without_names_a_pass_has_its_source_operators_index(model, tmp_path):
    graph = npuperf.load_model(model, debug_db=database(tmp_path / "debug.xml", has_names=False))
    result = npuperf.estimate(graph, "ethos-u55.ini")
    assert [row["name"] for row in result.pass_rows] == ["Conv2D_0", "DepthwiseConv2D_1", "Conv2D_4"]
    assert any("lacks some layers' names" in note for note in result.notes)


@pytest.mark.parametrize("other", [{"shift": 4}, {"side": 16}])
@pytest.mark.parametrize("command", ["estimate", "analyze", "boards"])
def test_the_database_of_another_file_is_refused(model, tmp_path, other, command):
    done = run(command, model, "--debug-db", database(tmp_path / "debug.xml", **other), "--format", "json")
    assert (done.status, "debug database of another file" in done.err) == (2, True)


@pytest.mark.parametrize("text", ["", "<debug><table", "<html></html>"])
def test_what_is_no_database_is_refused(model, tmp_path, text):
    (path := tmp_path / "debug.xml").write_text(text)
    with pytest.raises(npuperf.ModelError, match="not a whole debug database"):
        npuperf.load_model(model, debug_db=path)


@pytest.mark.vela
@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
def test_velas_own_database_names_the_layers(npu, tmp_path):
    for side in (24, 48):
        net = Net((1, side, side, 8))
        x = net.op("Custom", [net.depthwise(net.conv(net.input, 32, 3, name="first"), name="second")])
        net.op("SOFTMAX", [net.dense(net.conv(x, 8, 9, 4, name="third"), 10, name="fourth")], name="fifth", beta=1)
        source = write_tflite(net.graph(), tmp_path / f"net{side}.tflite")
        flags = ["--accelerator-config", npu, "--enable-debug-db", "--output-dir", tmp_path]
        subprocess.run(["vela", source, *flags], check=True, capture_output=True)

    def names(side):
        graph = npuperf.load_model(tmp_path / "net24_vela.tflite", debug_db=tmp_path / f"net{side}_debug.xml")
        rows = npuperf.estimate(graph, "ethos-u55.ini").pass_rows
        return list(dict.fromkeys(row["name"] for row in rows if row["nn_macs"] or row["name"] == "fifth"))

    assert names(24) == ["first", "second", "third", "fourth", "fifth"]
    with pytest.raises(npuperf.ModelError, match="another file"):
        names(48)
