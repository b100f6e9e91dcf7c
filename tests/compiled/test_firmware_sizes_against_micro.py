"""The arena against TFLite Micro itself, and the file against the one that Vela writes."""

import pytest
from assembler import write_small_network
from builders import Net, constant
from tflite_writer import write_tflite
from vela_printout import compile_verbosely

import npuperf
from npuperf.graph import DType

pytestmark = pytest.mark.vela


def residual(dtype=DType.INT8):
    net = Net((1, 32, 32, 3), dtype)
    x = net.conv(net.input, 24, 3)
    for channels in (24, 40, 40, 96):
        x = net.conv(net.pool(x), channels)
        x = net.add(x, net.conv(net.depthwise(x), channels))
    net.dense(net.op("MEAN", [x, constant([1, 2])], (1, 96)), 10)
    return net.graph()


def upsampling():
    net = Net((1, 16, 16, 8))
    x = net.op("SPACE_TO_DEPTH", [net.conv(net.input, 16, 3)], (1, 8, 8, 64), block_size=2)
    inputs = [constant((1, 32, 32, 8)), net.weights((8, 4, 4, 64), x), x]
    net.conv(net.op("TRANSPOSE_CONV", inputs, (1, 32, 32, 8), DType.INT8, stride_h=4, stride_w=4, padding="SAME"), 4)
    return net.graph()


def attention():
    net = Net((1, 32, 48))
    keys = net.op("TRANSPOSE", [net.input, constant([0, 2, 1])], (1, 48, 32))
    net.op("BATCH_MATMUL", [net.op("BATCH_MATMUL", [net.input, keys], (1, 32, 32)), net.input], (1, 32, 48))
    return net.graph()


NETWORKS = {
    "residual": residual(),
    "float": residual(DType.FLOAT32),
    "upsampling": upsampling(),
    "attention": attention(),
}


def on_a_desktop(file, **settings):
    return npuperf.load_config(file, pointer_bytes=8, **settings)


def check(result, deployed):
    # Imported here, since the other tests run without the package.
    from micro_oracle import arena_of, is_enough

    arena, truth = result.summary["tensor_arena_bytes"], arena_of(deployed.read_bytes())
    assert arena >= truth.head
    assert arena == pytest.approx(truth.total, rel=0.08)
    assert is_enough(deployed.read_bytes(), arena)


@pytest.mark.parametrize("name", NETWORKS)
def test_on_the_cpu_alone(name, tmp_path):
    model = write_tflite(NETWORKS[name], tmp_path / "m.tflite")
    check(npuperf.estimate(model, on_a_desktop("ethos-u55.ini"), precision="as-is", cpu_only=True), model)


def test_an_assembled_file(tmp_path):
    model = write_small_network(tmp_path / "m.tflite", "u65-256", has_cache=True)
    check(npuperf.estimate(model, on_a_desktop("ethos-u65.ini")), model)


@pytest.mark.parametrize("flags", [(), ("--cop-format", "COP2", "--separate-io-regions")], ids=["COP1", "COP2"])
@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("name", ["residual", "upsampling"])
def test_compiled(name, npu, flags, tmp_path):
    source = write_tflite(NETWORKS[name], tmp_path / "m.tflite")
    model, _ = compile_verbosely(source, tmp_path, "--accelerator-config", npu, *flags)
    check(npuperf.estimate(model, on_a_desktop("ethos-u55.ini")), model)


def test_a_source_model_foretells_its_compiled_file(tmp_path):
    from micro_oracle import arena_of

    source = write_tflite(NETWORKS["residual"], tmp_path / "m.tflite")
    model, _ = compile_verbosely(source, tmp_path, "--accelerator-config", "ethos-u55-128")
    summary = npuperf.estimate(source, on_a_desktop("ethos-u55.ini", accelerator_config="ethos-u55-128")).summary
    assert summary["tensor_arena_bytes"] == pytest.approx(arena_of(model.read_bytes()).total, rel=0.08)
    assert summary["model_file_bytes"] == pytest.approx(model.stat().st_size, rel=0.08)
