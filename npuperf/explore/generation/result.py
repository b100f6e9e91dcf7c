"""The result of estimating a prompt and its answer."""

from dataclasses import dataclass, field, replace
from typing import Any

from npuperf.estimation import Estimate
from npuperf.estimation.result import all_hold

STEP_NAMES = ("prefill", "first_decode", "last_decode")


@dataclass(frozen=True, eq=False)
class Generation:
    """docs/language-models.md describes the columns of `summary`."""

    network: str
    prompt_tokens: int
    new_tokens: int
    # One call of the prefill, and how many the prompt takes.
    prefill: Estimate = field(repr=False)
    prefill_calls: int
    first_decode: Estimate = field(repr=False)
    last_decode: Estimate = field(repr=False)
    # Of every step after the prefill, which gives the first token.
    decode_seconds: float
    # Keys and values, once the last token is out.
    cache_bytes: int
    notes: tuple[str, ...]

    def named(self, network: str) -> "Generation":
        """Each step takes the name too, with its own after it."""
        steps: dict[str, Any] = {
            name: replace(step, summary={**step.summary, "network": f"{network}_{name}"})
            for name, step in zip(STEP_NAMES, self.steps, strict=True)
        }
        return replace(self, network=network, **steps)

    @property
    def time_to_first_token(self) -> float:
        return self.prefill.inference_time * self.prefill_calls

    @property
    def total_time(self) -> float:
        return self.time_to_first_token + self.decode_seconds

    @property
    def steps(self) -> tuple[Estimate, Estimate, Estimate]:
        return self.prefill, self.first_decode, self.last_decode

    @property
    def summary(self) -> dict[str, object]:
        return {
            "network": self.network,
            "accelerator_configuration": self.prefill.summary["accelerator_configuration"],
            "prompt_tokens": self.prompt_tokens,
            "new_tokens": self.new_tokens,
            "time_to_first_token": self.time_to_first_token,
            "first_tokens_per_second": 1 / self.first_decode.inference_time,
            "last_tokens_per_second": 1 / self.last_decode.inference_time,
            "total_time": self.total_time,
            "cache_bytes": self.cache_bytes,
            "prefill_macs": self.prefill.nn_macs * self.prefill_calls,
            "first_decode_macs": self.first_decode.nn_macs,
            "last_decode_macs": self.last_decode.nn_macs,
            "prefill_bound": self.prefill.summary["bound"],
            "decode_bound": self.last_decode.summary["bound"],
            "fits": all_hold(step.fits for step in self.steps),
            "runs": all_hold(step.runs for step in self.steps),
            "reason": next((step.reason for step in self.steps if step.reason), ""),
        }
