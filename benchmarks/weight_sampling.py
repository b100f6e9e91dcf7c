"""The error in encoded size from quantising only a sample of a large float layer, on trained weights.

Usage: python benchmarks/weight_sampling.py     It needs huggingface-hub and safetensors, and downloads 600 MB.
"""

from collections.abc import Iterator

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

import npuperf
from npuperf.backends.blocks.datapath.compression import WeightLayout, encoded_bytes, weight_statistics
from npuperf.graph import DType
from npuperf.rewrites.constants import constant
from npuperf.rewrites.integers import SAMPLED_FROM_ELEMENTS, as_integers

# Whether the dense layers of each model store their output channels last.
MODELS = {"distilbert/distilgpt2": True, "distilbert/distilbert-base-uncased": False}


def large_layers() -> Iterator[NDArray[np.float32]]:
    """As output by input channels, in both of the orders in which a file may store them."""
    for model, is_transposed in MODELS.items():
        for name, values in load_file(hf_hub_download(model, "model.safetensors")).items():
            if values.ndim == 2 and values.size >= SAMPLED_FROM_ELEMENTS:
                weights = values.T if is_transposed and "wte" not in name else values
                yield from (np.ascontiguousarray(weights), np.asfortranarray(weights))


def sampling_error(weights: NDArray[np.float32]) -> float:
    stored = as_integers(constant(weights, DType.FLOAT32), DType.INT8, 0, None).constant
    assert stored and stored.load and stored.sample
    shape, coding = (len(weights), 1, 1, weights.shape[1]), npuperf.load_config("ethos-u85.ini").npu.coding
    layout = WeightLayout(depthwise=False, kernel_first=False, ifm_bits=8, coding=coding)
    whole, sampled = (
        encoded_bytes(statistics.part(shape), layout)
        for statistics in (weight_statistics(read()[:, None, None, :]) for read in (stored.load, stored.sample))
    )
    return sampled / whole - 1


if __name__ == "__main__":
    errors = np.abs(list(map(sampling_error, large_layers())))
    median, ninetieth, worst = np.quantile(errors, (0.5, 0.9, 1))
    print(f"{len(errors)} cases: median {median:.1%}, 90th percentile {ninetieth:.1%}, worst {worst:.1%}")
