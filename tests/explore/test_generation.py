"""Prefill and decode, against closed forms."""

import json
from unittest.mock import Mock

import numpy as np
import pytest
from command_line import run
from onnx_models import onnx_model
from torch_writer import Export, decoder

import npuperf
from npuperf import ModelError
from npuperf.explore.generation.decoder import Decoder
from npuperf.explore.generation.total import total_of

WIDTH, VOCABULARY = 16, 50
PAST = "float[batch,2,past,{0}] past_key, float[batch,2,past,{0}] past_value"


def generate(model, prompt_tokens=7, new_tokens=5):
    return npuperf.generate(model, "ethos-u85.ini", prompt_tokens=prompt_tokens, new_tokens=new_tokens)


def onnx_decoder(attention, inputs, outputs="y, k, v", **constants):
    body = f"x = Gather(table, input_ids) {attention} y = MatMul(a, head)"
    tables = {"table": (VOCABULARY, WIDTH), "head": (WIDTH, VOCABULARY)}
    return onnx_model(f"int64[batch,n] input_ids{inputs}", body, outputs=outputs, opset=23, **tables, **constants)


def attention_macs(tokens, positions):
    return tokens * (2 * positions * WIDTH + WIDTH * VOCABULARY)


GROUPED = "s = MatMul(x, w) a, k, v = "
# The attention, its inputs, its constants, and for each token its other MACs and the bytes that it adds to the cache.
FORMS = {
    "onnx": (
        GROUPED + 'Attention<q_num_heads=4, kv_num_heads=2, is_causal=1>(x, s, s, "", past_key, past_value)',
        PAST.format(4),
        {"w": (16, 8)},
        128,
        16,
    ),
    "multi-head": (
        'a, k, v = com.microsoft.MultiHeadAttention<num_heads=2>(x, x, x, "", mask, "", past_key, past_value)',
        PAST.format(8) + ", int32[batch,total] mask",
        {},
        0,
        32,
    ),
    "grouped": (
        GROUPED + "com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2, do_rotary=1>"
        "(x, s, s, past_key, past_value, l, t, c, c)",
        PAST.format(4),
        {"w": (16, 8), "c": (64, 2), "l": np.zeros(1, np.int32), "t": np.ones(1, np.int32)},
        128,
        16,
    ),
    "projected": (
        'a, k = com.microsoft.Attention<num_heads=2, unidirectional=1>(x, w, b, "", past) v = Identity(k)',
        "float[2,batch,2,p,8] past",
        {"w": (16, 48), "b": (48,)},
        768,
        32,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_attention_runs_on_the_npu_with_its_cache(form):
    attention, inputs, constants, other_macs, bytes_a_token = FORMS[form]
    result = generate(onnx_decoder(attention, f", {inputs}", **constants))
    expected = [attention_macs(new, total) + new * other_macs for new, total in ((7, 7), (1, 8), (1, 11))]
    assert [step.nn_macs for step in result.steps] == expected
    assert result.cache_bytes == 11 * bytes_a_token
    assert not any(step.fallbacks for step in result.steps)


def test_an_export_keeps_its_cache_in_integers():
    result = generate(decoder().bytes())
    expected = [attention_macs(new, total) + new * 3 * WIDTH**2 for new, total in ((7, 7), (1, 8), (1, 11))]
    assert [step.nn_macs for step in result.steps] == expected
    assert result.cache_bytes == 2 * 11 * WIDTH
    assert [one.output_shapes for one in result.last_decode.fallbacks] == [((1, 1, VOCABULARY),)]
    steps = [generate(decoder().bytes(), new_tokens=count).last_decode.inference_time for count in range(2, 6)]
    assert result.total_time == pytest.approx(result.prefill.inference_time + sum(steps), rel=0.01)


THREE_AXES = """
    k = Concat<axis=1>({0}, x) v = Concat<axis=1>({1}, x) t = Transpose<perm=[0,2,1]>(k)
    s = MatMul(x, t) p = Softmax(s) a = MatMul(p, v)
"""


@pytest.mark.parametrize("names", [("past_key", "past_value"), ("in1", "in2")])
def test_a_cache_of_three_axes_is_a_cache_whatever_it_is_called(names):
    inputs = "".join(f", float[batch,past,{WIDTH}] {name}" for name in names)
    result = generate(onnx_decoder(THREE_AXES.format(*names), inputs))
    assert [step.nn_macs for step in result.steps] == [attention_macs(*sizes) for sizes in ((7, 7), (1, 8), (1, 11))]
    assert result.cache_bytes == 2 * 11 * WIDTH


@pytest.mark.parametrize(
    ("others", "caches", "growing"),
    [
        ({"k": ["past", "batch", 8]}, {"k"}, {"k": 0}),
        ({"k": ["batch", 8, "past"], "v": ["past", 8]}, {"k", "v"}, {"k": 2, "v": 0}),
        ({"state": ["batch", 64, 8]}, {"state"}, {}),
        ({"angles": ["batch", "n", 8], "cos": ["batch", 1, "n", 8], "past_length": ["batch", 1]}, set(), {}),
        ({"encoder_hidden_states": ["batch", "m", 8], "attention_mask": ["batch", 1, "total"]}, set(), {}),
    ],
    ids=["positions first", "transposed, and no batch", "fixed", "for each new token", "an encoder's, and a mask"],
)
def test_a_cache_is_told_from_the_other_inputs(others, caches, growing):
    found = Decoder.of({"input_ids": ["batch", "n"], **others})
    assert (found.tokens, found.caches, found.growing) == ("input_ids", caches, growing)


@pytest.mark.parametrize(
    ("seconds_at", "tolerance", "most_timed"),
    [
        (lambda step: 5 + step, 1e-9, 3),
        (lambda step: step**2, 0.01, 17),
        (lambda step: 10 if step > 300 else 1, 0.02, 17),
    ],
    ids=["a cache that grows", "no cache", "a cache that outgrows the SRAM"],
)
def test_a_few_steps_give_the_sum_of_all(seconds_at, tolerance, most_timed):
    for steps in (0, 1, 2, 3, 400):
        timed = Mock(side_effect=seconds_at)
        assert total_of(timed, steps) == pytest.approx(sum(map(seconds_at, range(steps))), rel=tolerance)
        assert timed.call_count <= most_timed


def test_without_a_cache_each_token_runs_the_whole_text():
    result = generate(onnx_decoder("a = Attention<q_num_heads=2, kv_num_heads=2>(x, x, x)", "", "y"))
    assert [step.nn_macs for step in result.steps] == [attention_macs(length, length) for length in (7, 8, 11)]
    assert result.cache_bytes == 0 and any("no cache" in note for note in result.notes)


def with_a_fixed_cache(role="buffer"):
    net, shape = Export((1, 1), "int64", "token"), (1, 2, 12, 8)
    position, cache = net.add_input("position", (1,), "int64"), net.parameter(np.zeros(shape, np.float32), role)
    x = net.call("view", [net.call("embedding", [net.parameter((50, 16)), net.input], (1, 1, 16))], (1, 2, 1, 8))
    cache = net.call("index_copy_", [cache, 2, position, x], shape)
    net.linear(
        net.call("view", [net.call("scaled_dot_product_attention", [x, cache, cache], (1, 2, 1, 8))], (1, 16)), 50
    )
    return net.bytes()


@pytest.mark.parametrize("role", ["buffer", "tensor_constant"])
def test_a_fixed_cache_is_worked_through_whole_and_takes_the_prompt_a_token_at_a_time(role):
    """Hugging Face's static cache is the first in a strict export, and otherwise the second."""
    result = generate(with_a_fixed_cache(role))
    assert {step.nn_macs for step in result.steps} == {attention_macs(1, 12)}
    assert (result.cache_bytes, result.time_to_first_token) == (12 * WIDTH, 7 * result.prefill.inference_time)
    with pytest.raises(ModelError, match="room for 12 tokens, and 13 are needed"):
        generate(with_a_fixed_cache(), new_tokens=7)


def test_the_command_reports_and_gates(tmp_path):
    (tmp_path / "net.pt2").write_bytes(decoder().bytes())
    command = "estimate", tmp_path / "net.pt2", "--config", "ethos-u85.ini", "--prompt-tokens", 7
    text = run(*command, "--new-tokens", 5, "--output-dir", tmp_path).out
    assert "Time to the first token" in text and "attention has been measured in only" in text
    assert (tmp_path / "net_generation.txt").read_text() == text
    done = run(*command, "--new-tokens", 5, "--format", "json", "--require", "cache_bytes<=351B")
    assert (done.status, json.loads(done.out)["summary"]["cache_bytes"]) == (1, 352)
    assert run(*command).status == 2


def test_an_image_model_is_refused():
    with pytest.raises(ModelError, match="no language model"):
        generate(onnx_model("float[1,3,8,8] x", "y = Relu(x)"))
