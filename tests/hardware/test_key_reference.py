"""docs/keys.md is written from the description's own fields."""

from pathlib import Path

import npuperf
from npuperf.hardware.dump import resolved_values
from npuperf.hardware.keys import KEYS
from npuperf.hardware.system import Area

PAGE = Path(__file__).parents[2] / "docs" / "keys.md"
INTRODUCTION = """\
# Config keys

<!-- Generated from the fields in npuperf/hardware. Refresh with: python tests/hardware/test_key_reference.py -->

[hardware.md](hardware.md) describes the files. The values shown are those of `ethos-u55.ini`, whose comments give their
origins. A memory's keys start with `Sram_`, `Dram_`, `OnChipFlash_` or `OffChipFlash_`.
"""
HEADINGS = {
    "Selection": "Choosing sections",
    "Sizing": "Sizing an NPU",
    "MacArray": "MAC array",
    "LocalRam": "Local RAM",
    "OutputStage": "Output stage, for one core",
    "Sequencer": "Commands and bursts",
    "Timing": "Streams and fixed costs",
    "WeightCoding": "Weight format",
    "Support": "Supported operators",
    "MemoryMode": "Memory mode",
    "Host": "Host, in its own cycles",
    "Memory": "A memory",
}


def key_reference():
    values, tables = resolved_values(npuperf.load_config("ethos-u55.ini")), {}
    for name, key in KEYS.items():
        if key.area in (None, Area.SRAM):
            heading = HEADINGS.get(key.part.__name__, key.part.__name__)
            rows = tables.setdefault(heading, ["", f"## {heading}", "", "| Key | U55-256 | Meaning |", "|---|---|---|"])
            rows.append(f"| `{name}` | {values.get(name, '')} | {key.info.description} |")
    return INTRODUCTION + "".join(f"{row}\n" for rows in tables.values() for row in rows)


def test_the_manual_lists_the_current_keys():
    assert PAGE.read_text(encoding="utf-8") == key_reference(), f"refresh it with: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(key_reference(), encoding="utf-8")
