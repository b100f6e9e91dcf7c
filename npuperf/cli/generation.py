"""`npuperf estimate --prompt-tokens N --new-tokens M`."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Exit, Option

from npuperf import api
from npuperf.cli.console import BAD_INPUT, REQUIREMENT_NOT_MET, complain, note
from npuperf.cli.gates import gate
from npuperf.cli.model_options import ModelOptions, naming, network_names
from npuperf.errors import ModelError, NpuperfError
from npuperf.explore.requirements import Requirement
from npuperf.hardware import Config
from npuperf.report.files import write_files
from npuperf.report.plain import json_text
from npuperf.rewrites import Precision

if TYPE_CHECKING:
    from npuperf.explore.generation.result import Generation

# Those that --require may name, besides the columns of one step.
GENERATION_COLUMNS = (
    "time_to_first_token",
    "first_tokens_per_second",
    "last_tokens_per_second",
    "total_time",
    "cache_bytes",
)
_option = partial(Option, min=1, metavar="N", rich_help_panel="Language models")


class TokenOptions(NamedTuple):
    prompt_tokens: Annotated[int | None, _option(help="Time a decoder's prefill of this many tokens.")] = None
    new_tokens: Annotated[int | None, _option(help="Time its decoding of this many more.")] = None

    @property
    def are_given(self) -> bool:
        return bool(self.prompt_tokens or self.new_tokens)

    def generate(
        self, paths: Sequence[Path] | None, reading: ModelOptions, config: Config, precision: Precision, cpu_only: bool
    ) -> "list[Generation | None]":
        """A bad model is reported, and gives None."""
        if not (paths and self.prompt_tokens and self.new_tokens):
            raise NpuperfError("name a language model, and give both --prompt-tokens and --new-tokens")
        if reading.batch is not None:
            raise NpuperfError("a language model takes its batch from its own inputs: use --dim, not --batch")
        if reading.debug_db:
            raise NpuperfError("a language model is reported by its steps, and not by pass: leave out --debug-db")
        results: list[Generation | None] = []
        for path, name in network_names(paths).items():
            try:
                with naming(path):
                    binding = reading.binding
                    result = api.generate(
                        path,
                        config,
                        prompt_tokens=self.prompt_tokens,
                        new_tokens=self.new_tokens,
                        dims=binding.dims,
                        input_shapes=binding.input_shapes,
                        signature=binding.signature,
                        outputs=binding.outputs,
                        precision=precision,
                        cpu_only=cpu_only,
                        weight_bits=reading.weight_bits,
                        sparsity=reading.sparsity,
                    )
                results.append(result.named(name))
            except ModelError as error:
                complain(error)
                results.append(None)
        return results


def report_generations(
    outcomes: "Sequence[Generation | None]", requirements: Sequence[Requirement], form: str, folder: Path | None
) -> None:
    from npuperf.report.generation import generation_csv, generation_document, generation_text

    results = list(filter(None, outcomes))
    if form == "text":
        sys.stdout.write("\n".join(map(generation_text, results)))
    elif results:
        documents = list(map(generation_document, results))
        sys.stdout.write(
            generation_csv(results) if form == "csv" else json_text(documents if len(outcomes) > 1 else documents[0])
        )
    for result in results:
        for remark in result.notes if form != "text" else ():
            note(f"{result.network}: {remark}")
        if folder:
            files = {"csv": generation_csv([result]), "txt": generation_text(result)}
            write_files({folder / f"{result.network}_generation.{ending}": text for ending, text in files.items()})
    # A column that the whole lacks, such as inference_time, is asked of each step.
    are_met = gate(
        (requirement, row)
        for result in results
        for requirement in requirements
        for row in (
            [result.summary] if requirement.column in GENERATION_COLUMNS else [step.summary for step in result.steps]
        )
    )
    if len(results) < len(outcomes) or not are_met:
        raise Exit(BAD_INPUT if len(results) < len(outcomes) else REQUIREMENT_NOT_MET)
