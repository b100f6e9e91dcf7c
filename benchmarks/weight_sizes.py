"""The encoded sizes that are estimated from a source model, against those in the file that Vela compiles from it.

Usage: python benchmarks/weight_sizes.py MODELS_FOLDER     It needs `vela` on the PATH, and writes to reports/checks.md.
"""

import subprocess
import sys
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from fitting import write_table
from markdown_table import table

import npuperf
from npuperf.text_files import SHIPPED

FILES = ("ethos-u55.ini", "ethos-u85.ini")
TOTAL = "total_npu_encoded_weights"


def compiled_by_vela(model: Path, file: str, config: npuperf.Config) -> tuple[npuperf.Estimate, float]:
    """The compiled file as npuperf reads it, and the total that Vela itself reports."""
    names = ("accelerator_config", "system_config", "memory_mode")
    flags = [f"--{name.replace('_', '-')}={config.value(name)}" for name in names]
    with TemporaryDirectory() as folder:
        command = ["vela", model, "--config", SHIPPED / file, "--output-dir", folder, *flags]
        subprocess.run(command, check=True, capture_output=True)
        total = pd.read_csv(next(Path(folder).glob("*_summary_*.csv")))[TOTAL].item()
        return npuperf.estimate(next(Path(folder).glob("*.tflite")), config), total


def layer_errors(planned: npuperf.Estimate, compiled: npuperf.Estimate) -> Iterator[float]:
    """A compiled file keeps no names, so layers are paired in order, where their MACs agree."""
    ours, theirs = ([row for row in one.pass_rows if row["encoded_weight_bytes"]] for one in (planned, compiled))
    matcher = SequenceMatcher(None, *([row["nn_macs"] for row in rows] for rows in (ours, theirs)), autojunk=False)
    for start, other_start, count in matcher.get_matching_blocks():
        for own, other in zip(ours[start : start + count], theirs[other_start:], strict=False):
            yield own["encoded_weight_bytes"] / other["encoded_weight_bytes"] - 1


def main(folder: Path) -> None:
    layers, networks = [], []
    for model, file in product(sorted(folder.glob("*.tflite")), FILES):
        config = npuperf.load_config(file)
        try:
            planned = npuperf.estimate(model, config, precision="as-is")
            compiled, total = compiled_by_vela(model, file, config)
        except (npuperf.ModelError, subprocess.CalledProcessError) as error:
            print(f"left out {model.name} on {file}: {error}", file=sys.stderr)
            continue
        if total and not planned.graph.is_compiled:
            layers += layer_errors(planned, compiled)
            networks.append(planned.summary[TOTAL] / total - 1)
    rows = [
        (name, f"{len(errors):,}", *(f"{figure:.1%}" for figure in np.quantile(np.abs(errors), (0.5, 0.9, 1))))
        for name, errors in (("One layer, with its scales", layers), ("The sum over a network", networks))
    ]
    write_table("reports/checks.md", table(("Compared", "Cases", "Median error", "90th percentile", "Worst"), rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
