"""Lets commands share a set of options as one named tuple, which Typer has no notion of."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: each named tuple among its parameters is replaced by its fields."""
    own = signature(command).parameters.values()
    groups: dict[str, Any] = {one.name: one.annotation for one in own if hasattr(one.annotation, "_fields")}

    @wraps(command)
    def spread(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(*map(values.pop, group._fields))
        command(**values)

    parameters = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for one in own
        for parameter in (signature(one.annotation).parameters.values() if one.name in groups else [one])
    ]
    spread.__dict__["__signature__"] = Signature(parameters)
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread
