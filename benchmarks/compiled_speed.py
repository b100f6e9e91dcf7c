"""How long a compiled file takes to estimate, as a ratio to its source.

Usage: python benchmarks/compiled_speed.py MODEL.tflite [RUNS], with `vela` on the PATH.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from markdown_table import table

SETUPS = {
    "ethos-u55-128": ("--memory-mode=Shared_Sram", "--system-config=Ethos_U55_High_End_Embedded"),
    "ethos-u85-512": ("--memory-mode=Dedicated_Sram_384KB", "--system-config=Ethos_U85_SYS_DRAM_Mid"),
}


def cpu_seconds(*command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def ratios(source: Path, npu: str, runs: int, folder: Path) -> list[str]:
    """For each of Vela's two strategies. The commands take turns, so that a busy machine slows them alike."""
    hardware = ("--config=Arm/vela.ini", f"--accelerator-config={npu}", *SETUPS[npu])
    estimate = (sys.executable, "-m", "npuperf", "estimate", *hardware, "--output-dir", folder)
    found = []
    for strategy in ("--optimise=Performance", "--optimise=Size"):
        cpu_seconds("vela", source, *hardware, strategy, "--output-dir", folder)
        compiled = folder / f"{source.stem}_vela.tflite"
        pairs = (cpu_seconds(*estimate, compiled) / cpu_seconds(*estimate, source, strategy) for _ in range(runs))
        found.append(f"{median(pairs):.2f}")
    return found


def main(source: str, runs: str = "5") -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = [[npu, *ratios(Path(source), npu, int(runs), Path(folder))] for npu in SETUPS]
    print(table(["Compiled / source, CPU time", "Performance", "Size"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
