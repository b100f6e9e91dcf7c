"""The options for models that share a board, and `npuperf estimate --together`."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from typer import Exit, Option

from npuperf.cli.console import BAD_INPUT, REQUIREMENT_NOT_MET, note
from npuperf.cli.gates import gate
from npuperf.cli.model_options import ModelOptions, network_names
from npuperf.errors import NpuperfError
from npuperf.explore.requirements import Requirement
from npuperf.graph import Graph
from npuperf.report.files import write_files
from npuperf.report.plain import json_text

if TYPE_CHECKING:
    from npuperf.explore.together import Together

_option = partial(Option, rich_help_panel="Several models")


class TogetherOptions(NamedTuple):
    together: Annotated[bool, _option("--together", help="The models share one board; gates are on the whole.")] = False
    rates: Annotated[
        list[str] | None,
        _option("--rate", metavar="[MODEL=]10Hz", help="How often every model runs, or one; repeatable."),
    ] = None
    arenas: Annotated[
        Literal["separate", "shared"] | None, _option(help="Whether each has its own arena. Default: separate.")
    ] = None

    def check(self) -> None:
        if (self._named_rates or self.arenas) and not self.together:
            raise NpuperfError("--rate MODEL=RATE and --arenas are for models that share a board: add --together")

    @property
    def _named_rates(self) -> list[str]:
        return [text for text in self.rates or () if "=" in text]

    @property
    def settings(self) -> dict[str, object]:
        """A rate that names no model is a key of the config."""
        if len(rates := {text for text in self.rates or () if "=" not in text}) > 1:
            raise NpuperfError("--rate gives two different rates: keep one, or name each one's model, as in kws=10Hz")
        return {"rate": rates.pop()} if rates else {}

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that --require may name, besides the columns of one model."""
        if not self.together:
            return ()
        from npuperf.explore.together import WHOLE_COLUMNS

        return WHOLE_COLUMNS

    def rates_of(self, paths: Sequence[Path] | None) -> dict[str, str]:
        return by_network("--rate", "10Hz", self._named_rates, paths)


def by_network(flag: str, example: str, texts: Sequence[str], paths: Sequence[Path] | None) -> dict[str, str]:
    """Reads MODEL=VALUE. A model may also be named as it was typed, or by its file's name."""
    names = network_names(paths or ())
    aliases = {path.name: name for path, name in names.items() if path.stem == name}
    aliases |= {str(path): name for path, name in names.items()}
    values: dict[str, str] = {}
    for text in texts:
        model, _, value = text.rpartition("=")
        if not model:
            raise NpuperfError(f"{flag} {text}: name the model, as in {flag} wake_word={example}")
        if values.setdefault(aliases.get(str(Path(model)), model), value) != value:
            raise NpuperfError(f"{flag} gives {model} two different values: keep one")
    return values


def all_networks(reading: ModelOptions, paths: Sequence[Path] | None) -> list[Graph]:
    """The whole means nothing with a model missing."""
    if paths and len(network_names(paths)) < len(paths):
        raise NpuperfError("a model is named twice: name it once, with the sum of its rates")
    graphs = list(reading.each_network(paths, lambda graph: graph))
    if None in graphs:
        raise Exit(BAD_INPUT)
    return list(filter(None, graphs))


def report_together(together: "Together", requirements: Sequence[Requirement], form: str, folder: Path | None) -> None:
    from npuperf.report.together_text import together_csv, together_document, together_text

    checks = [(requirement, row) for requirement in requirements for row in together.rows_with(requirement.column)]
    text, table = together_text(together), together_csv(together)
    sys.stdout.write(json_text(together_document(together)) if form == "json" else table if form == "csv" else text)
    for remark in together.notes if form != "text" else ():
        note(remark)
    if folder:
        write_files({folder / "together.csv": table, folder / "together.txt": text})
    if not gate(checks):
        raise Exit(REQUIREMENT_NOT_MET)
