"""`runs` against whether TFLite Micro really loads and invokes a file, and LiteRT's names against its own."""

import multiprocessing

import pytest
from kernel_cases import bare_operators, cases
from operator_cases import graph_of, like, operator, tensor
from tflite_writer import tflite_bytes

import npuperf
from npuperf.runtimes.litert import LITERT
from npuperf.runtimes.tflite_micro.operators import TFLITE_MICRO

pytestmark = pytest.mark.vela

CUSTOM = sorted({*TFLITE_MICRO.kernels, *LITERT.kernels, "FlexErf", "Unheard"})


def test_runs_is_whether_the_interpreter_invokes_the_file():
    # Imported here, since the other tests run without the package.
    from micro_oracle import refusals

    config, files = npuperf.load_config("ethos-u55.ini"), list(cases())
    wrong, seen_to_run = [], set()
    for (label, model, _), refusal in zip(files, refusals([case[1:] for case in files]), strict=True):
        result = npuperf.estimate(model, config, precision="as-is", cpu_only=True)
        if result.runs is not (refusal is None):
            wrong.append((label, result.reason, refusal))
        if refusal is None:
            seen_to_run.update(one.kind for one in result.graph.stored_operators or result.graph.operators)
    assert wrong == []
    assert seen_to_run == TFLITE_MICRO.kernels.keys() & bare_operators(()).keys()


def test_tflite_micro_finds_just_the_names_that_are_listed():
    from micro_oracle import refusals

    graphs = bare_operators(CUSTOM)
    printed = refusals([(tflite_bytes(graph), []) for graph in graphs.values()])
    found = {
        name for name, text in zip(graphs, printed, strict=True) if "Failed to get registration" not in (text or "")
    }
    assert found == set(TFLITE_MICRO.kernels)


def _exit_with_2_if_litert_lacks(model):
    from ai_edge_litert.interpreter import Interpreter

    try:
        Interpreter(model_content=model).allocate_tensors()
    except (RuntimeError, ValueError) as error:
        if any(words in str(error) for words in ("Didn't find op", "unresolved custom op", "Select TensorFlow")):
            raise SystemExit(2) from None


def test_litert_finds_just_the_names_that_are_listed():
    import ai_edge_litert.interpreter  # noqa: F401

    def is_found(graph):
        # A kernel may abort on operands that are not its own.
        child = multiprocessing.get_context("fork").Process(
            target=_exit_with_2_if_litert_lacks, args=(tflite_bytes(graph),)
        )
        child.start()
        child.join()
        return child.exitcode != 2

    # BROADCAST_TO starts at version 2, and these files state no version.
    assert {name for name, graph in bare_operators(CUSTOM).items() if is_found(graph)} == {*LITERT.kernels} - {
        "BROADCAST_TO"
    }


@pytest.mark.parametrize(("kind", "runs"), [("L2_NORMALIZATION", True), ("SIN", False), ("SIGN", False)])
@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
def test_a_source_model_and_its_compiled_file_agree(kind, runs, npu, tmp_path):
    from vela_oracle import compile_with_vela

    # TFLite Micro has no GELU, and needs none: the NPU takes it.
    first = operator("GELU", [x := tensor((1, 4, 4, 4))], like(x))
    on_cpu, _ = compile_with_vela(graph_of(first, operator(kind, first.outputs, like(x))), npu, tmp_path)
    assert on_cpu == {kind: 1}
    config = npuperf.load_config("ethos-u55.ini", accelerator_config=npu)
    assert [npuperf.estimate(tmp_path / name, config).runs for name in ("model.tflite", "model_vela.tflite")] == [
        runs
    ] * 2
