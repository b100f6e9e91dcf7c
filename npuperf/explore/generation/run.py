"""Estimates a decoder for the prompt, the first step after it and the last, and enough between to add them up."""

from dataclasses import replace
from mmap import mmap
from pathlib import Path

from npuperf.errors import ModelError, NpuperfError
from npuperf.estimation import Estimate
from npuperf.explore.generation.decoder import Decoder
from npuperf.explore.generation.result import Generation
from npuperf.explore.generation.total import total_of
from npuperf.graph import Graph, Tensor, Toolchain
from npuperf.graph.what_if import WhatIf
from npuperf.hardware import Config
from npuperf.pipeline import Estimator
from npuperf.readers import parsed
from npuperf.readers.binding import Binding
from npuperf.readers.open_inputs import declared_inputs
from npuperf.rewrites import FEW_TRANSFORMERS, Precision
from npuperf.rewrites.editing import noted
from npuperf.rewrites.what_if import deployed


def estimate_generation(
    data: bytes | mmap,
    path: Path,
    binding: Binding,
    config: Config,
    *,
    prompt_tokens: int,
    new_tokens: int,
    precision: Precision,
    cpu_only: bool,
    what_if: WhatIf,
) -> Generation:
    if min(prompt_tokens, new_tokens) < 1:
        raise NpuperfError("the prompt and the answer each need 1 token or more")
    decoder = Decoder.of(declared_inputs(data, path, binding))

    def call(new: int, past: int) -> Graph:
        shapes = decoder.shapes(new, past, binding.dims) | dict(binding.input_shapes)
        source = parsed(data, path, binding._replace(input_shapes=shapes))
        return _with_integer_cache(deployed(source, precision, config.npu.support.precisions, what_if), decoder)

    def estimated(graph: Graph) -> Estimate:
        return Estimator(graph, cpu_only=cpu_only).estimate(config)

    # The last new token is not fed back.
    longest, chunk = prompt_tokens + max(new_tokens - 1, 1), decoder.fixed_tokens
    calls = -(-prompt_tokens // chunk) if chunk else 1
    # Calls grow dearer evenly, so the middle one stands for all.
    prefill = chunk or prompt_tokens, (calls - 1) * (chunk or 0) // 2 if decoder.growing else 0
    graphs = {prefill: call(*prefill)}
    held = decoder.cache_inputs(graphs[prefill])

    def lengths(step: int) -> tuple[int, int]:
        """The new tokens and the cached ones, for a step after the prefill."""
        if decoder.growing:
            return chunk or 1, prompt_tokens + step
        return chunk or (1 if held else prompt_tokens + step + 1), 0

    notes = [f"each call takes {chunk} token(s), so the prompt takes {calls} call(s)"] if chunk else []
    if not held:
        _check_room(chunk or longest, longest)
        notes.append("the model takes no cache of keys and values, so each new token runs the whole text again")
    elif not decoder.growing:
        _check_room(max(max(tensor.shape[-3:-1]) for tensor in held), longest)
        notes.append("the cache has a fixed size, so every step works through all of it")
    reported = prefill, lengths(0), lengths(longest - prompt_tokens - 1)
    graphs |= {sizes: call(*sizes) for sizes in set(reported) - {prefill}}
    estimates = {sizes: estimated(graph) for sizes, graph in graphs.items()}
    cache_bytes = sum(_bytes_at(tensor, decoder, longest) for tensor in decoder.cache_inputs(graphs[reported[-1]]))

    def seconds_at(step: int) -> float:
        return (estimates.get(lengths(step)) or estimated(call(*lengths(step)))).inference_time

    first, second, last = steps = [estimates[sizes] for sizes in reported]
    remarks = tuple(dict.fromkeys((FEW_TRANSFORMERS, *notes, *(note for step in steps for note in step.notes))))
    decode_seconds = total_of(seconds_at, new_tokens - 1)
    result = Generation("", prompt_tokens, new_tokens, first, calls, second, last, decode_seconds, cache_bytes, remarks)
    return result.named(path.stem)


def _bytes_at(tensor: Tensor, decoder: Decoder, positions: int) -> int:
    """`tensor` holds all but the last of these positions."""
    return tensor.size_bytes // (positions - 1) * positions if tensor.name in decoder.growing else tensor.size_bytes


def _check_room(positions: int, needed: int) -> None:
    if needed > positions:
        raise ModelError(
            f"it was exported with room for {positions} tokens, and {needed} are needed. "
            "Ask for fewer, or export it with more"
        )


def _with_integer_cache(graph: Graph, decoder: Decoder) -> Graph:
    """ExecuTorch would convert the whole cache to floats and back at every step, unless told not to."""
    inputs, outputs = set(decoder.cache_inputs(graph)), set(decoder.cache_outputs(graph))
    ends: dict[Tensor, Tensor] = {}
    kept = []
    for operator in graph.operators:
        source = operator.input(0)
        if operator.builtin == "QUANTIZE" and source in inputs and source and source.dtype.is_float:
            ends[source] = operator.outputs[0]
        elif (
            operator.builtin == "DEQUANTIZE"
            and source
            and operator.outputs[0] in outputs
            and graph.toolchain is Toolchain.EXECUTORCH
        ):
            ends[operator.outputs[0]] = source
        else:
            kept.append(operator)
    is_read = any(tensor in ends for operator in kept for tensor in operator.inputs)
    if not ends or is_read or graph.is_compiled:
        return graph
    new_inputs, new_outputs = (tuple(ends.get(one, one) for one in side) for side in (graph.inputs, graph.outputs))
    graph = replace(graph, inputs=new_inputs, outputs=new_outputs, operators=tuple(kept))
    return noted(graph, "the cache is taken to stay in integers between steps")
