"""Sets nvdla.ini beside NVIDIA's own estimates, and writes reports/nvdla.md.

python benchmarks/nvdla.py MODELS_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from fitting import HERE, find_model
from markdown_table import table

import npuperf

# doc/primer.rst in github.com/nvdla/doc. By MACs: ResNet-50 frames/s, mm2 at 16 and at 28 nm, and mW at 16 nm.
PUBLISHED = {
    2048: (269, 3.3, 5.5, 291),
    1024: (153, 1.8, 3.0, 143),
    512: (93, 1.4, 2.3, 80),
    256: (46, 1.0, 1.7, 48),
    128: (20, 0.84, 1.4, 31),
    64: (7.3, 0.55, 0.91, 21),
    32: (3.6, 0.51, 0.85, 17),
}
BAND_SHARES = (1, 0.5, 0.25)
REPORT = """\
# NVDLA

Written by `python benchmarks/nvdla.py MODELS_FOLDER`. Each cell is npuperf / NVIDIA's own estimate, for int8
ResNet-50 on `nvdla.ini`. These are one vendor's estimates for one network, and no measurements.

{figures}

Power is not fitted, and leaves out the DRAM: it is first-order, and comes out high. The area of a MAC and the fixed
area at each node are fitted to these same areas, by least squares of the relative errors. The shipped files round them.

{prices}

## Why the two smallest sizes are slow

NVDLA's buffer holds a band of input rows with all their channels, and no partial sums. So all of a layer's weights are
read again for each band. The two smallest sizes have half the buffer of the next four, and so twice the bands.

How much of the buffer a band may take is not published. `input_band_share` is the best of these three, which is also
the best with the two smallest sizes left out. Each cell is the error in frames/s, and the MB of weights that one frame
reads.

{bands}
"""


def summary(network, macs, **settings):
    config = npuperf.load_config("nvdla.ini", accelerator_config=f"nvdla-{macs}", **settings)
    return npuperf.estimate(network, config).summary


def figures(network):
    rows = []
    for macs, published in PUBLISHED.items():
        small, large = (summary(network, macs, technology=node) for node in ("nvdla-16nm", "nvdla-28nm"))
        on_chip_mw = 1e3 * (small["energy"] - small["energy_dram"]) / small["inference_time"]
        pairs = zip((small["inferences_per_second"], small["area"], large["area"], on_chip_mw), published, strict=True)
        rows.append([macs, *(f"{ours:.3g} / {theirs:g} ({ours / theirs - 1:+.0%})" for ours, theirs in pairs)])
    return table(["MACs", "Frames/s", "mm2 at 16 nm", "mm2 at 28 nm", "mW at 16 nm"], rows)


def prices(network):
    """Area is linear in both keys, so three estimates of each size give the whole problem."""
    rows = []
    for node, column in (("nvdla-16nm", 1), ("nvdla-28nm", 2)):
        trials = [{"mac_area_um2": mac, "control_area_mm2": fixed} for mac, fixed in ((0, 0), (1, 0), (0, 1))]
        shares = np.array(
            [
                [summary(network, macs, technology=node, **trial)["area"] / published[column] for trial in trials]
                for macs, published in PUBLISHED.items()
            ]
        )
        fitted = np.linalg.lstsq(shares[:, 1:] - shares[:, :1], 1 - shares[:, 0], rcond=None)[0]
        rows.append([node, *(f"{value:.4g}" for value in fitted)])
    return table(["Technology", "`mac_area_um2`", "`control_area_mm2`"], rows)


def bands(network):
    def cell(macs, share):
        got = summary(network, macs, input_band_share=share)
        return (
            f"{got['inferences_per_second'] / PUBLISHED[macs][0] - 1:+.0%}, {got['dram_weight_read_bytes'] / 1e6:.0f}"
        )

    rows = [[macs, *(cell(macs, share) for share in BAND_SHARES)] for macs in PUBLISHED]
    return table(["MACs", *(f"A share of {share:g}" for share in BAND_SHARES)], rows)


def main(models):
    network = npuperf.load_model(find_model([models], "resnet50_weightless_float32.onnx"))
    text = REPORT.format(figures=figures(network), prices=prices(network), bands=bands(network))
    (HERE.parent / "reports" / "nvdla.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
