"""DistilGPT2, downloaded from Hugging Face, against the closed forms."""

import language_models
import pytest


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    language_models.export(path := tmp_path_factory.mktemp("distilgpt2"))
    return path


@pytest.mark.parametrize("suffix", [".pt2", ".onnx"])
def test_macs_and_cache_bytes_are_exact_and_nothing_falls_back(suffix, folder):
    assert language_models.check(folder / f"distilgpt2{suffix}")
