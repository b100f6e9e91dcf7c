"""Writes the pages of the manual that come from the code: the keys, operators and kernels, and the study's output."""

from pathlib import Path

from shown_output import with_current_output

from npuperf.backends.support import support_table
from npuperf.hardware.keys import KEYS
from npuperf.hardware.system import Area
from npuperf.runtimes.manual import kernel_table

DOCS = Path(__file__).parents[1] / "docs"
INTRODUCTION = """\
# Config keys

<!-- Generated from the fields in npuperf/hardware. Refresh with: python scripts/generate_docs.py -->

[hardware.md](hardware.md) describes the files. `npuperf configs FILE` prints each key's value in a file, and
where it came from. A memory's keys start with `Sram_`, `Dram_`, `OnChipFlash_` or `OffChipFlash_`.
"""
HEADINGS = {
    "Selection": "Choosing sections",
    "Sizing": "Sizing an NPU",
    "Design": "Kind of NPU",
    "MacArray": "MAC array",
    "LocalRam": "Local RAM",
    "OutputStage": "Output stage, for one core",
    "Sequencer": "Commands and bursts",
    "Timing": "Streams and fixed costs",
    "WeightCoding": "Weight format",
    "Support": "Supported operators",
    "Pipeline": "A streaming NPU",
    "Tiles": "A co-processor",
    "MemoryMode": "Memory mode",
    "Host": "Host, in its own cycles",
    "Memory": "A memory",
    "Validation": "What was measured",
    "Coverage": "What the measurements leave open",
}


def key_reference():
    tables = {}
    for name, key in KEYS.items():
        if key.area in (None, Area.SRAM):
            heading = HEADINGS.get(key.part.__name__, key.part.__name__)
            rows = tables.setdefault(heading, ["", f"## {heading}", "", "| Key | Meaning |", "|---|---|"])
            rows.append(f"| `{name}` | {key.info.description} |")
    return INTRODUCTION + "".join(f"{row}\n" for rows in tables.values() for row in rows)


def pages():
    return {
        DOCS / "keys.md": key_reference(),
        DOCS / "supported-operators.md": support_table(),
        DOCS / "kernels.md": kernel_table(),
        DOCS / "study.md": with_current_output((DOCS / "study.md").read_text(encoding="utf-8")),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
