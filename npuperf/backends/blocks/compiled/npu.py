"""A compiled file names its own NPU, and settles its schedule. The config has to agree, or give way."""

from collections.abc import Iterator

from npuperf.backends.blocks.compiled.program import Decoded
from npuperf.backends.blocks.decoding import Target
from npuperf.errors import ModelError
from npuperf.hardware import Config, with_settings
from npuperf.hardware.coding import WeightCoding
from npuperf.hardware.keys import KEYS, Sizing
from npuperf.hardware.library import ETHOS_FILES
from npuperf.hardware.npu import LocalRam
from npuperf.hardware.support import Support

_RECOMPILE = "To try another, estimate the model that it was made from"
# What a compiler must know, so that a file compiled for other values would hold other commands.
_SETTLED_PARTS = (LocalRam, Support, WeightCoding)
_SETTLED_KEYS = frozenset(
    {"optimise", "cascading", "weight_buffering", "tensor_allocator", "cpu_tensor_alignment", "chained_operators"}
    | {
        "backend",
        "dataflow",
        "cores",
        "lockstep_cores",
        "mac_rates",
        "L2_capacity",
        "micro_blocks",
        "depthwise_micro_blocks",
        "ifm_lanes",
    }
)


def with_its_npu(target: Target | None, config: Config) -> Config:
    overrides = config.source.overrides
    if settled := [key for key in overrides if key in _SETTLED_KEYS or KEYS[key].part in _SETTLED_PARTS]:
        raise ModelError(
            f"it is compiled, so its schedule is settled, and {settled[0]}={overrides[settled[0]]} cannot change it. "
            f"Leave that out. {_RECOMPILE}"
        )
    if target is None or _describes(config, target):
        return config
    asked = [key for key in overrides if key == "accelerator_config" or KEYS[key].part is Sizing]
    if asked:
        raise ModelError(
            f"it is compiled for an {target.name}, and cannot run with {asked[-1]}={overrides[asked[-1]]}. "
            f"Leave that out. {_RECOMPILE}"
        )
    if config.npu.support.operator_rules == "generic":
        raise ModelError(
            f"it is compiled for an {target.name}, and the config describes {config.names.accelerator_config}. "
            "Pass an Ethos-U config, or estimate the model that it was made from"
        )
    own = with_settings(config, {"accelerator_config": target.name})
    note = f"the file is compiled for an {target.name}, which is used in place of the config's "
    note += config.names.accelerator_config
    return own.model_copy(update={"notes": (*own.notes, note)}) if npu_mismatch(target, config) else own


def npu_mismatch(target: Target | None, config: Config) -> str:
    """Why the NPU that the config states cannot run the file. One that is only a default gives way."""
    is_a_default = config.source.origins.get("accelerator_config", ETHOS_FILES[0]).startswith(ETHOS_FILES)
    if target is None or _describes(config, target) or (is_a_default and not config.system.board):
        return ""
    return f"it is compiled for the {target.name}, and this board has the {config.names.accelerator_config}"


def _describes(config: Config, target: Target) -> bool:
    """A section of the user's own may stand for the file's NPU, if it is of the same family and size."""
    name, npu = config.names.accelerator_config, config.npu
    rules = "ethos-u85" if target.family == "u85" else "ethos-u55"
    is_other_product = name.startswith(("ethos-u55", "ethos-u65")) and not name.startswith(f"ethos-{target.family}")
    return (npu.array.macs, npu.support.operator_rules) == (target.macs, rules) and not is_other_product


def memory_notes(program: Decoded, has_cache: bool, uses_sram: bool) -> Iterator[str]:
    """Firmware may put a file's regions in other memories than it was compiled for, but seldom means to."""
    if program.cache_bytes and not has_cache:
        yield (
            "the file is compiled for an arena outside SRAM and a cache in it, but this memory mode keeps both in "
            "SRAM; if the firmware does not, pass a --memory-mode such as Dedicated_Sram"
        )
    elif (
        has_cache
        and uses_sram
        and not program.cache_bytes
        and any(len(run.layers) > 1 for run in program.runs.values())
    ):
        yield (
            "the file uses no cache, and this memory mode keeps its whole arena outside SRAM; if the firmware has it "
            "in SRAM, pass a --memory-mode such as Shared_Sram"
        )
