"""DistilGPT2, downloaded from Hugging Face, and a small Llama, against the closed forms."""

import language_models
import pytest
from transformers import GenerationConfig, LlamaConfig, LlamaForCausalLM
from transformers.integrations.executorch import convert_and_export_with_cache

import npuperf


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    language_models.export(path := tmp_path_factory.mktemp("distilgpt2"))
    return path


@pytest.mark.parametrize("suffix", [".pt2", ".onnx"])
def test_macs_and_cache_bytes_are_exact_and_nothing_falls_back(suffix, folder):
    assert language_models.check(folder / f"distilgpt2{suffix}")


@pytest.mark.parametrize("strict", [True, False])
def test_hugging_faces_own_export_with_a_static_cache(strict):
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    sizes = LlamaConfig(vocab_size=100, hidden_size=64, intermediate_size=128, num_hidden_layers=2, **heads)
    model, cache = LlamaForCausalLM(sizes).eval(), {"batch_size": 1, "max_cache_len": 48}
    model.generation_config = GenerationConfig(use_cache=True, cache_implementation="static", cache_config=cache)
    program = convert_and_export_with_cache(model, strict=strict)
    result = npuperf.generate(program, "ethos-u85.ini", prompt_tokens=16, new_tokens=8)
    projections, feed_forward, attention = 2 * 64 * 64 + 2 * 64 * 32, 3 * 64 * 128, 2 * 48 * 64
    assert result.last_decode.nn_macs == 2 * (projections + feed_forward + attention) + 100 * 64
    assert (result.prefill_calls, result.cache_bytes) == (16, 2 * 2 * 48 * 32)
