"""Reads back what `estimate --format json` wrote."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from npuperf.errors import NpuperfError
from npuperf.estimation import Estimate
from npuperf.explore.format_version import FORMAT_VERSION
from npuperf.hardware.dump import own_keys, resolved_values

_HOW_TO_SAVE = "save one with `npuperf estimate MODEL --format json`"


class _Fields(BaseModel):
    """Only what a comparison needs. Other keys are ignored, so that a format version can gain some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class SavedSummary(_Fields):
    """These are always there. The other columns are kept too, so that any can be gated."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, bool | int | float | str | None]

    network: str
    inference_time: float
    npu_time: float
    cpu_time: float
    host_overhead_time: float
    cycles_total: int
    nn_macs: int
    mac_utilisation: float
    sram_memory_used: float
    dram_memory_used: float
    on_chip_flash_memory_used: float
    off_chip_flash_memory_used: float
    sram_total_bytes: int
    dram_total_bytes: int
    on_chip_flash_total_bytes: int
    off_chip_flash_total_bytes: int
    # The first release did not save it.
    tensor_arena_bytes: int | None = None
    cpu_operators: int
    npu_runs: int
    energy: float | None
    fits: bool | None
    # Neither of the first two releases saved it.
    runs: bool | None = None
    bound: str


class SavedPass(_Fields):
    name: str
    operators: str
    placement: str
    streaming_strategy: str
    ofm_shape: str
    kernel: str
    bound: str
    cpu_reason: str
    nn_macs: int
    encoded_weight_bytes: int
    sram_used: int
    time: float


class Saved(_Fields):
    summary: SavedSummary
    passes: tuple[SavedPass, ...]
    config: dict[str, str]
    # Those keys of `config` that the user set. Results of the first two releases do not say.
    own_keys: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def as_saved(estimate: Estimate) -> Saved:
    parts = {"summary": estimate.summary, "passes": estimate.pass_rows, "notes": estimate.notes}
    return Saved.model_validate(
        parts | {"config": resolved_values(estimate.config), "own_keys": own_keys(estimate.config)}
    )


def read_saved(path: str | Path) -> list[Saved]:
    """A file holds one result, or a list with one for each model."""
    try:
        content = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise NpuperfError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise NpuperfError(f"{path} is not valid JSON; {_HOW_TO_SAVE}") from None
    return [_checked(path, one) for one in (content if isinstance(content, list) and content else [content])]


def _checked(path: str | Path, document: Any) -> Saved:
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NpuperfError(
            f"{path} has format version {version}, but this npuperf reads up to {FORMAT_VERSION}; "
            "upgrade npuperf, or save the result again"
        )
    if version not in range(1, FORMAT_VERSION + 1) or "passes" not in document:
        raise NpuperfError(f"{path} is not a saved npuperf estimate; {_HOW_TO_SAVE}")
    try:
        return Saved.model_validate(document)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise NpuperfError(f"{path} is damaged ({where}: {problem['msg'].lower()}); {_HOW_TO_SAVE}") from None
