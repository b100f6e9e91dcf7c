"""With a stand-in for Vela. Its files have arenas of 20,000 to 120,000 bytes, and the interpreter adds about 1,000."""

import csv
import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

import onnx
import pytest
from builders import Net
from command_line import run
from firmware_check import linked, remade
from report_cases import many_passes
from tflite_writer import write_tflite
from torch_writer import decoder
from tosa_writer import convolutional
from vela_stand_in import StandIn, compiled_file

import npuperf
from npuperf.graph import DType

FOLDER = Path("firmware")
FILES = {"net_vela.tflite", "net_model.cc", "net_model.h", "net_operators.h", "vela.ini", "compile.sh"}
# Each is an arena and a slowness.
OBEDIENT = {"Size": (20_000, 9), 0: (20_000, 9), 40_000: (40_000, 5), 80_000: (80_000, 1)}
needs_gxx = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def stand_in(answers=OBEDIENT):
    return StandIn(Path("tools").absolute(), answers)


def deploy(vela, *arguments, free_bytes=100_000):
    """On the Himax, which has 1,924 KiB."""
    board = "--config", "himax-we2.ini", "--reserve", f"sram={1924 * 1024 - free_bytes}"
    return run("deploy", *board, "--output-dir", FOLDER, "--vela", vela.path, *arguments)


def contents():
    return {path.name: path.read_bytes() for path in FOLDER.glob("*")}


def budget_of(call):
    return next(int(flag.partition("=")[2]) for flag in call if flag.startswith("--arena-cache-size"))


def test_a_file_that_fits_is_written_with_all_that_goes_with_it(model):
    done = deploy(vela := stand_in(), model)
    assert done.status == 0, done.err
    assert set(contents()) == FILES
    assert contents()["net_vela.tflite"] == vela.file(80_000) == remade(FOLDER, "net")
    assert set(contents()) == FILES
    assert ["SRAM", "used", "78.12", "KiB"] in [line.split()[:2] + line.split()[4:6] for line in done.out.splitlines()]
    assert npuperf.estimate(FOLDER / "net_model.cc", "himax-we2.ini").sram_bytes == 80_000


def test_the_budget_leaves_room_for_the_interpreter(model):
    deploy(vela := stand_in(), model)
    predicted = npuperf.estimate(model, "himax-we2.ini")
    assert budget_of(vela.calls[0]) == 100_000 - (predicted.summary["tensor_arena_bytes"] - predicted.sram_bytes)


@pytest.mark.parametrize(
    ("answers", "kept"),
    [
        # The largest of the smaller budgets is not the fastest.
        ({"Size": (20_000, 9), 0: (20_000, 9), 30_000: (40_000, 3), 50_000: (60_000, 5), 90_000: (120_000, 1)}, 30_000),
        ({"Size": (20_000, 9), 0: (120_000, 1)}, "Size"),
        ({"Size": (20_000, 2), 0: (90_000, 5)}, "Size"),
        # The tensors fit, but not with the interpreter.
        ({"Size": (20_000, 9), 0: (40_000, 5), 90_000: (99_984, 1)}, 0),
        ({"Size": (20_000, 9), 0: (40_000, 5), 90_000: "os.abort()"}, 0),
        ({"Size": "os.abort()", 0: (40_000, 5), 90_000: (120_000, 1)}, 0),
    ],
)
def test_the_fastest_file_that_fits_is_kept(model, answers, kept):
    assert deploy(vela := stand_in(answers), model).status == 0
    assert contents()["net_vela.tflite"] == vela.file(kept) == remade(FOLDER, "net")


def test_the_users_own_choices_reach_vela(model):
    choices = "--optimise", "Size", "--ignore-ops", "SOFTMAX,MEAN", "--cpu-tensor-alignment", 64
    done = deploy(vela := stand_in(), model, *choices, "--set", "cascading=false")
    assert (done.status, len(vela.calls)) == (0, 1)
    flags = {"--optimise=Size", "--ignore-ops=SOFTMAX,MEAN", "--cpu-tensor-alignment=64", "--disable-cascading"}
    assert flags < set(vela.calls[0])
    assert b"net_arena_alignment = 64;" in contents()["net_model.h"]


def test_when_nothing_fits_it_says_how_much_is_missing(model):
    done = deploy(vela := stand_in(), model, free_bytes=15_000)
    least_bytes = npuperf.estimate(vela.file("Size"), "himax-we2.ini").summary["tensor_arena_bytes"]
    assert (done.status, FOLDER.exists()) == (1, False)
    assert f"misses by {least_bytes - 15_000:,} bytes of SRAM" in done.err


@needs_gxx
def test_a_file_that_the_runtime_cannot_run_is_not_written(model):
    answer = 20_000, 1, "u55-64", 0, "Mine\\"
    done = deploy(vela := stand_in({"Size": answer, 0: answer}), model)
    assert (done.status, FOLDER.exists()) == (1, False)
    assert "TFLite Micro has no kernel for Mine" in done.err
    assert deploy(vela, model, "--own-kernels", "Mine\\").status == 0
    assert linked(FOLDER, "net").methods == ["AddEthosU"]
    assert b"net_operator_count = 2;" in contents()["net_operators.h"]
    assert b"Add your own kernel for 'Mine" in contents()["net_operators.h"]


def test_the_model_must_fit_its_flash_too(model):
    done = deploy(vela := stand_in(), model, "--set", "OffChipFlash_capacity=5000", "--reserve", "flash=4000")
    assert (done.status, FOLDER.exists()) == (1, False)
    assert f"misses by {len(vela.file(80_000)) - 1000:,} bytes of QSPI flash" in done.err


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("raise RuntimeError('bad layer\\n - too deep')", "Vela failed with status 1 (bad layer - too deep)"),
        ("print('one\\ntwo'); sys.exit(3)", "Vela failed with status 3 (two)"),
        ("target.write_bytes(b'half'); os.kill(os.getpid(), 11)", "Vela crashed"),
        ("pass", "Vela wrote no compiled file"),
        ("target.write_bytes(b'half')", "cannot be checked"),
        ("target.write_bytes(open(given.model, 'rb').read())", "not compiled for an ethos-u55-64"),
        ((20_000, 1, "u55-128"), "not compiled for an ethos-u55-64"),
    ],
)
def test_a_vela_that_fails_gives_one_line_and_no_files(model, answer, cause):
    done = deploy(stand_in({"Size": answer, 0: answer}), model)
    assert (done.status, len(done.err.splitlines()), FOLDER.exists()) == (2, 1, False)
    assert cause in done.err


def test_an_absent_vela_is_named(model, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(sysconfig, "get_path", lambda name: "nowhere")
    for flags, fix in (((), "npuperf[vela]"), (("--vela", "./none"), "'./none'")):
        done = run("deploy", model, "--output-dir", FOLDER, *flags)
        assert (done.status, len(done.err.splitlines()), FOLDER.exists()) == (2, 1, False)
        assert fix in done.err


def test_a_command_of_several_words_works_from_the_scripts_folder(model):
    vela = stand_in()
    Path("my wrapper").write_text(f'exec {vela.path} "$@"')
    assert deploy(vela, model, "--vela", "sh 'my wrapper'").status == 0
    assert remade(FOLDER, "net") == vela.file(80_000)


def test_earlier_firmware_is_neither_lost_nor_passed_off_as_new(model):
    deploy(stand_in(), model)
    before = contents()
    too_small = deploy(stand_in(), model, free_bytes=15_000)
    failed = deploy(stand_in({"Size": "pass", 0: "pass"}), model)
    assert (too_small.status, failed.status, contents()) == (1, 2, before)
    other = deploy(stand_in(), shutil.copy(model, "other.tflite"))
    assert all("from an earlier run" in done.err for done in (too_small, failed, other))
    assert "earlier run" not in deploy(stand_in(), model, "other.tflite").err


def test_one_file_that_cannot_be_written_stops_them_all(model):
    (FOLDER / "compile.sh").mkdir(parents=True)
    assert deploy(stand_in(), model).status == 2
    assert [path.name for path in FOLDER.iterdir()] == ["compile.sh"]


def test_a_source_is_never_written_over(model):
    FOLDER.mkdir()
    source = shutil.copy(model, FOLDER / "net_vela.tflite")
    assert deploy(stand_in(), model, source).status == 2
    assert contents() == {"net_vela.tflite": model.read_bytes()}


@pytest.mark.parametrize("argument", ["net.tflite", "--ini-only"])
def test_a_vela_ini_of_the_users_own_is_never_written_over(model, argument):
    FOLDER.mkdir()
    (FOLDER / "vela.ini").write_text("; mine")
    assert (deploy(stand_in(), argument).status, contents()) == (2, {"vela.ini": b"; mine"})


def test_estimate_and_boards_point_to_it(model):
    compiled_file(Path("done.tflite"), 20_000, 1)
    lines = (
        "estimate net.tflite",
        "boards --config himax-we2.ini",
        "estimate done.tflite",
        "estimate --config nvdla.ini",
    )
    assert ["npuperf deploy" in run(*line.split()).out for line in lines] == [True, True, False, False]


def test_the_script_refuses_to_make_other_bytes(model):
    deploy(stand_in(), model)
    before = contents()
    stand_in({0: (120_000, 1)})
    done = subprocess.run(["sh", FOLDER / "compile.sh"], capture_output=True, text=True)
    assert (done.returncode, contents()) == (1, before)
    assert "would differ" in done.stderr


def test_gates_and_tables_are_of_the_compiled_file(model):
    """The source's own arena is about 20,000 bytes."""
    done = deploy(stand_in(), model, "--require", "sram_memory_used<=79999B", "--format", "csv")
    assert (done.status, set(contents())) == (1, FILES)
    assert [float(row["sram_memory_used"]) for row in csv.DictReader(done.out.splitlines())] == [80_000 / 1024]
    done = deploy(stand_in(), model, "--require", "sram_memory_used<=80000B", "--format", "json")
    document = json.loads(done.out)
    assert (done.status, document["summary"]["sram_memory_used"]) == (0, 80_000 / 1024)
    assert document["predicted"]["inference_time"] == npuperf.estimate(model, "himax-we2.ini").inference_time


@pytest.mark.parametrize(("often", "seldom"), [("net", "other"), ("other", "net")])
def test_together_the_model_that_runs_most_gets_the_sram(model, often, seldom):
    """Each takes 60,000 bytes if it can, and two of those do not fit."""
    vela = stand_in({"Size": (20_000, 9), 0: (60_000, 1)})
    rates = "--rate", f"{often}=20Hz", "--rate", f"{seldom}=1Hz"
    assert deploy(vela, model, shutil.copy(model, "other.tflite"), "--together", *rates).status == 0
    assert budget_of(vela.calls[0]) + budget_of(vela.calls[2]) in range(97_000, 100_000)
    assert (remade(FOLDER, often), remade(FOLDER, seldom)) == (vela.file(0), vela.file("Size"))


def test_together_the_whole_must_fit(model):
    vela, models = stand_in({"Size": (60_000, 9), 0: (60_000, 1)}), (model, shutil.copy(model, "other.tflite"))
    assert (deploy(vela, *models, "--together").status, FOLDER.exists()) == (1, False)
    done = deploy(vela, *models, "--together", "--arenas", "shared", "--format", "json")
    shared_bytes = json.loads(done.out)["summary"]["tensor_arena_bytes"]
    assert (done.status, shared_bytes in range(60_000, 63_000)) == (0, True)
    assert f"other_shared_arena_bytes = {shared_bytes};".encode() in contents()["other_model.h"]


@needs_gxx
@pytest.mark.parametrize("name", ["-9 \"a\" 'b' $(touch x) `touch x` *; \\\n#error ??", "模型"])
def test_a_hostile_name_stays_text(model, name):
    vela = stand_in({"Size": (20_000, 9), 0: (40_000, 1, "u55-64", 0, "RELU6")})
    done = deploy(vela, model.rename(model.with_stem(name)))
    assert (done.status, "\n#error" in done.out + done.err) == (0, False)
    program = linked(FOLDER, name)
    assert program.model == remade(FOLDER, name) == vela.file(0)
    assert program.methods == ["AddRelu6", "AddEthosU"]
    assert program.arena_bytes == npuperf.estimate(vela.file(0), "himax-we2.ini").summary["tensor_arena_bytes"]
    assert len(contents()) == len(FILES)


def test_names_that_differ_only_in_signs_get_their_own_identifiers(model):
    assert deploy(stand_in(), shutil.copy(model, "a-b.tflite"), shutil.copy(model, "a.b.tflite")).status == 0
    assert b" a_b_model[" in contents()["a-b_model.cc"]
    assert b" a_b_2_model[" in contents()["a.b_model.cc"]


def test_in_python_a_model_in_memory_is_saved_for_the_script(model):
    vela = stand_in({"Size": (20_000, 9, "u65-256"), 0: (40_000, 1, "u65-256", 8192)})
    deployment = npuperf.deploy({"net": model.read_bytes()}, "nxp-imx93.ini", output_dir=FOLDER, vela=vela.path)
    assert deployment.fits
    assert {path.name for path in deployment.files} == set(contents()) == {*FILES, "net_source.tflite"}
    assert deployment.builds[0].kept.data == remade(FOLDER, "net") == vela.file(0)
    assert [budget_of(call) for call in vela.calls] == [384 * 1024] * 3
    assert b"net_cache_bytes = 8192;" in contents()["net_model.h"]


def other_models():
    floats = Net((1, 8, 8, 4), DType.FLOAT32)
    floats.conv(floats.input, 8)
    write_tflite(floats.graph(), Path("floats.tflite"))
    write_tflite(many_passes(4), Path("fine.tflite"))
    write_tflite(many_passes(4), Path("two.tflite"), subgraphs=[many_passes(8)], signatures={"a": 0, "b": 1})
    Path("graph.tosa").write_bytes(convolutional().bytes())
    compiled_file(Path("done.tflite"), 20_000, 1)
    Path("decoder.pt2").write_bytes(decoder().bytes())
    text = '<ir_version: 8, opset_import: ["" : 17]> sum (float[1, 8] x) => (float[1, 8] z) { z = Add(x, x) }'
    onnx.save(onnx.parser.parse_model(text), "sum.onnx")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("floats.tflite", "full integer quantisation"),
        ("two.tflite", "several signatures"),
        ("graph.tosa", "--accelerator-config=ethos-u55-256"),
        ("sum.onnx", "Convert it to .tflite"),
        ("fine.tflite done.tflite", "compiled already"),
        ("decoder.pt2 --config himax-we2.ini", 'EthosUCompileSpec("ethos-u55-64", system_config="My_Sys_Cfg"'),
        ("fine.tflite --config stm32n6.ini", "vendor's compiler"),
        ("fine.tflite --set macs=512", "only for the NPUs that Arm makes"),
        ("", "name the model"),
    ],
)
def test_what_vela_cannot_take_gets_advice(model, arguments, advice):
    other_models()
    done = run("deploy", *arguments.split(), "--output-dir", FOLDER, "--vela", (vela := stand_in()).path)
    assert (done.status, len(done.err.splitlines()), vela.calls, FOLDER.exists()) == (2, 1, [], False)
    assert advice in done.err
