"""A sweep written down as a TOML file."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from npuperf.errors import NpuperfError, closest
from npuperf.explore.sweeping.space import TIE
from npuperf.explore.together import Arenas
from npuperf.hardware.keys import first_problem
from npuperf.hardware.migration import RESIZE, canonical, implied_by_resize, migrated, without_retired
from npuperf.rewrites import Precision
from npuperf.text_files import read_toml

Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Scalar = bool | int | float | str


class Spec(BaseModel):
    """Each field does what the flag of its name does."""

    model_config = ConfigDict(extra="forbid")

    models: Texts = []
    config: Texts = []
    vary: dict[str, list[Scalar] | Scalar] = {}
    set: dict[str, Scalar] = {}
    require: Texts = []
    minimise: str | None = None
    pareto: Texts = []
    sample: int | None = None
    search: int | None = None
    seed: int | None = None
    precision: Annotated[Precision | None, BeforeValidator(lambda value: str(value).lower())] = None
    cpu_only: bool = False
    dim: Texts = []
    input_shape: Texts = []
    output: str | None = None
    # One for every model, some written MODEL=RATE, or a table by model.
    rate: dict[str, float | str] | list[str] | float | str = []
    battery: str | None = None
    together: bool = False
    arenas: Annotated[Arenas | None, BeforeValidator(lambda value: str(value).lower())] = None

    @property
    def rate_flags(self) -> list[str]:
        if isinstance(self.rate, dict):
            return [f"{model}={rate}" for model, rate in self.rate.items()]
        return self.rate if isinstance(self.rate, list) else [str(self.rate)]


def read_spec(path: Path, notes: list[str]) -> Spec:
    """Files that it names are found from its own folder."""
    entries = read_toml(path, "text and values with units need quotes, decimals a point, and comments a #")
    if not entries:
        raise NpuperfError(f"{path} describes no sweep: add `models` and a [vary] table, as docs/sweeps.md shows")
    for key in entries:
        if key not in Spec.model_fields:
            near = closest(key, Spec.model_fields)
            hint = f"did you mean {near}?" if near else "hardware keys go under [set] or [vary]"
            raise NpuperfError(f"{path}: unknown key {key!r}: {hint}")
    try:
        spec = Spec.model_validate(entries)
    except ValidationError as error:
        raise NpuperfError(f"{path}: {error.errors()[0]['loc'][0]}: {first_problem(error)}") from None
    spec.vary = without_retired(spec.vary, f"{path.name} [vary]", notes)
    spec.set = migrated(spec.set, f"{path.name} [set]", notes)
    if tied := implied_by_resize([*spec.vary, *spec.set]):
        notes.append(f"{path.name} [vary]: {', '.join(tied)} vary with {RESIZE}; state those to set them apart")
        spec.vary = {TIE.join([key, *tied]) if canonical(key) == RESIZE else key: one for key, one in spec.vary.items()}
    spec.models = [str(path.parent / model) for model in spec.models]
    # A config that is not there is the name of a shipped one.
    spec.config = [str(path.parent / name) if (path.parent / name).exists() else name for name in spec.config]
    spec.output = spec.output and str(path.parent / spec.output)
    return spec
