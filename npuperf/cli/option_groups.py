"""Lets commands share a set of options as one dataclass, which Typer has no notion of."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: each dataclass parameter is replaced by that class's fields."""
    own = signature(command).parameters.values()
    groups: dict[str, Any] = {one.name: one.annotation for one in own if is_dataclass(one.annotation)}

    @wraps(command)
    def spread(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    parameters = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for one in own
        for parameter in (signature(one.annotation).parameters.values() if one.name in groups else [one])
    ]
    spread.__dict__["__signature__"] = Signature(parameters)
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread
