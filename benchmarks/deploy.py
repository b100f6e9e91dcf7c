"""`deploy` on boards whose free SRAM is near a network's least, against Vela's `Size`, TFLite Micro and g++.

python benchmarks/deploy.py [MODEL.tflite...] [--seeds FIRST COUNT] [--write]

It needs `vela` and `g++` on the PATH, and the tflite-micro package. `--write` puts the table in reports/checks.md.
The status is 1 if any check fails.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random
from typing import NamedTuple

from fitting import write_table
from markdown_table import table
from planner import CONFIGS, KEYS, argument_parser, generated_files, spread

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/helpers"))
from firmware_check import linked, remade
from micro_oracle import is_enough

import npuperf

BOARDS = {
    "Himax WE2": ("himax-we2.ini", {}),
    "Alif E8": ("alif-ensemble.ini", {"system_config": "Ethos_U85_SRAM_MRAM"}),
    "PSOC Edge, model in SRAM": ("infineon-pse84.ini", {}),
}
# The arena's room, as a multiple of the arena of `Size`.
ROOM = (0.97, 1.2)


class Case(NamedTuple):
    is_written: bool
    faults: list[str]
    vela_runs: int
    first_overruns: bool
    # Of the file that was kept, over the first file's time if that fits, and over the time of `Size` if that does.
    against_first: float | None
    against_size: float | None
    prediction_error: float


def smallest_file(model, file, config, folder):
    """From the shipped config as it is, and so without the settings that `deploy` writes."""
    flags = [f"--{key.replace('_', '-')}={config.value(key)}" for key in KEYS]
    command = ["vela", model, f"--config={CONFIGS / file}", *flags, "--optimise=Size", f"--output-dir={folder}"]
    subprocess.run(command, capture_output=True, check=True)
    return folder / f"{model.stem}_vela.tflite"


def case_of(model, board, builds_it, folder):
    file, settings = BOARDS[board]
    whole = npuperf.load_config(file, **settings, pointer_bytes=8)
    size = npuperf.estimate(smallest_file(model, file, whole, folder), whole)
    stored_in_sram = whole.constants.memory == "Sram"
    least_bytes, beside_bytes = size.summary["tensor_arena_bytes"], 0
    if stored_in_sram:
        beside_bytes = size.summary["model_file_bytes"]
    capacity_bytes = whole.value("Sram_capacity")
    free_bytes = min(beside_bytes + int(least_bytes * Random(f"{model.stem} {board}").uniform(*ROOM)), capacity_bytes)
    size_fits = least_bytes + beside_bytes <= free_bytes

    config = npuperf.load_config(file, **settings, pointer_bytes=8, Sram_reserved=capacity_bytes - free_bytes)
    (build,) = npuperf.deploy(model, config, output_dir=(output := folder / "firmware")).builds
    checks = {"fails where Size fits": size_fits and not output.exists()}
    if output.exists():
        data = (output / f"{model.stem}_vela.tflite").read_bytes()
        arena_bytes = int(re.search(r"_arena_bytes = (\d+)", (output / f"{model.stem}_model.h").read_text())[1])
        checks["does not fit"] = arena_bytes + (len(data) if stored_in_sram else 0) > free_bytes
        checks["does not load"] = not is_enough(data, arena_bytes)
        if builds_it:
            checks["wrong C++ or script"] = not linked(output, model.stem).model == remade(output, model.stem) == data
    first, seconds = build.attempts[0].estimate, build.compiled.inference_time
    return Case(
        output.exists(),
        [fault for fault, is_found in checks.items() if is_found],
        len(build.attempts),
        not (first and first.fits),
        seconds / first.inference_time if first and first.fits else None,
        seconds / size.inference_time if size_fits else None,
        build.predicted.inference_time / seconds - 1,
    )


def column(cases):
    written = [case for case in cases if case.is_written]

    def gains(ratios):
        found = [1 - ratio for ratio in ratios if ratio and ratio < 0.99]
        return f"{len(found)}, by up to {max(found):.0%}" if found else "0"

    def faults(name):
        return sum(name in case.faults for case in cases)

    return {
        "Networks": len(cases),
        "Firmware written": len(written),
        "Written, but does not fit": faults("does not fit"),
        "Not written, though `Size` fits": faults("fails where Size fits"),
        "TFLite Micro refuses the stated arena": faults("does not load"),
        "The C++ or `compile.sh` gives other bytes": faults("wrong C++ or script"),
        "Written, though Vela's first file overran": sum(case.first_overruns for case in written),
        "Over 1% faster than a first file that fitted": gains(case.against_first for case in written),
        "Over 1% faster than `Size`": gains(case.against_size for case in written),
        "Runs of Vela, mean": f"{sum(case.vela_runs for case in cases) / len(cases):.1f}",
        "Predicted time's error: median / p90 / worst": " / ".join(spread([one.prediction_error for one in written])),
    }


def main():
    arguments, cases = argument_parser(__doc__).parse_args(), {board: [] for board in BOARDS}
    with tempfile.TemporaryDirectory() as scratch:
        for index, model in enumerate([*arguments.models, *generated_files(*arguments.seeds, Path(scratch))]):
            for turn, board in enumerate(BOARDS):
                with tempfile.TemporaryDirectory() as folder:
                    try:
                        # g++ and the script take as long as the rest, so the boards take turns at them.
                        cases[board].append(case := case_of(model, board, index % len(BOARDS) == turn, Path(folder)))
                    except subprocess.CalledProcessError as error:
                        if error.cmd[0] != "vela":
                            raise
                        print(f"Left out, since Vela's Size fails on it: {model.stem} {board}")
                        continue
                print(model.stem, board, case, file=sys.stderr)
    columns = [column(found) for found in cases.values()]
    print(text := table(["Board", *BOARDS], [[name, *(one[name] for one in columns)] for name in columns[0]]))
    if arguments.write:
        write_table("reports/checks.md", text)
    sys.exit(any(case.faults for found in cases.values() for case in found))


if __name__ == "__main__":
    main()
