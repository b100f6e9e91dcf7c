"""Checks prefill and decode of DistilGPT2, exported to ONNX and with torch.export, against the closed forms.

python benchmarks/language_models.py [FOLDER]    # FOLDER keeps the exports between runs
"""

import sys
import tempfile
from pathlib import Path

MODEL = "distilbert/distilgpt2"
LAYERS, HEADS, WIDTH, VOCABULARY = 6, 12, 768, 50257
PROMPT_TOKENS, NEW_TOKENS = 32, 16


def export(folder):
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    class Decoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = AutoModelForCausalLM.from_pretrained(MODEL)

        def forward(self, input_ids, attention_mask, position_ids, past):
            cache = DynamicCache()
            for layer in range(LAYERS):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
            given = {"attention_mask": attention_mask, "position_ids": position_ids, "past_key_values": cache}
            logits = self.model(input_ids, **given).logits
            return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    past = [torch.zeros(1, HEADS, 5, WIDTH // HEADS) for _ in range(2 * LAYERS)]
    example = torch.ones(1, 3, dtype=torch.long), torch.ones(1, 8, dtype=torch.long), torch.arange(5, 8)[None], past
    length = torch.export.Dim.DYNAMIC
    shapes = {1: length}, {1: length}, {1: length}, [{2: length}] * len(past)
    program = torch.export.export(Decoder().eval(), example, dynamic_shapes=shapes)
    torch.export.save(program, folder / "distilgpt2.pt2")
    torch.onnx.export(program, f=folder / "distilgpt2.onnx", external_data=False, opset_version=18)


def macs(tokens, positions):
    """Each token meets a layer's 12 square matrices, then every key and value, and last the vocabulary."""
    return tokens * (LAYERS * (12 * WIDTH**2 + 2 * positions * WIDTH) + VOCABULARY * WIDTH)


def check(path):
    import npuperf

    result = npuperf.generate(path, "ethos-u85.ini", prompt_tokens=PROMPT_TOKENS, new_tokens=NEW_TOKENS)
    # The last new token is not fed back.
    longest = PROMPT_TOKENS + NEW_TOKENS - 1
    steps = result.prefill, result.first_decode, result.last_decode
    on_cpu = {one.operator_type for step in steps for one in step.fallbacks}
    rows = {
        "prefill MACs": (result.prefill.nn_macs, macs(PROMPT_TOKENS, PROMPT_TOKENS)),
        "first decode MACs": (result.first_decode.nn_macs, macs(1, PROMPT_TOKENS + 1)),
        "last decode MACs": (result.last_decode.nn_macs, macs(1, longest)),
        "cache bytes": (result.cache_bytes, 2 * LAYERS * longest * WIDTH),
        "CPU operators other than conversions": (sorted(name for name in on_cpu if "quantize" not in name), []),
    }
    for name, (got, expected) in rows.items():
        print(f"{'ok    ' if got == expected else 'MISSED'} {path.name} {name}: {got}, expected {expected}")
    return all(got == expected for got, expected in rows.values())


def main(folder):
    paths = [folder / f"distilgpt2{suffix}" for suffix in (".pt2", ".onnx")]
    if not all(path.exists() for path in paths):
        export(folder)
    return sum(not check(path) for path in paths)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else scratch)))
