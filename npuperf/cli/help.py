"""Help that shows no Python types: Typer would print <bool> after a switch, and <list[str]> after a repeatable flag."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

# By a flag's parameter, where it states no word of its own for its value.
_VALUES = {
    **dict.fromkeys(("accelerator_config", "system_config", "memory_mode", "host", "fit"), "NAME"),
    **dict.fromkeys(("sample", "search", "seed", "jobs"), "N"),
    **dict.fromkeys(("output", "spec"), "FILE"),
    "output_dir": "FOLDER",
    "require": "EXPRESSION",
    "minimise": "COLUMN",
    "pareto": "COLUMN,...",
}


def _without_types(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if parameter.param_type_name == "argument":
            parameter.display_type_rich = lambda ctx: None
        elif parameter.is_flag:
            parameter.metavar = ""
        elif parameter.metavar is None:
            parameter.metavar = _VALUES.get(parameter.name)
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))
