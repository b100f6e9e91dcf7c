"""Regenerates reports/samples and docs/report.png from the built-in example: `python benchmarks/samples.py`.

The screenshot needs the `benchmark` extra, and chromium on PATH.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from npuperf.readers.example import example_network

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "helpers"))
from tflite_writer import write_tflite  # noqa: E402

SAMPLES = ROOT / "reports" / "samples"
ESTIMATE = "estimate example.tflite --config ethos-u55.ini --arena-cache-size 96KiB"
# Each command, and the file that keeps what it prints.
COMMANDS = {
    f"{ESTIMATE} --format json --html --xlsx --trace --output-dir .": None,
    "compare example.json example.tflite --arena-cache-size 64KiB": "compare.txt",
    "analyze example.tflite": "analyze.txt",
    "sweep example.tflite --config ethos-u55.ini --vary accelerator_config=ethos-u55-64,ethos-u55-128,ethos-u55-256"
    " --vary arena_cache_size=64KiB:112KiB:16KiB --vary OffChipFlash_clock_scale=0.0625:0.25:x2"
    " --output sweep.csv --html": None,
}
# From the top of the page to the end of this section.
LAST_SECTION_SHOWN = "#memory-section"


def screenshot(page_file: Path, image: Path, chromium: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1360, "height": 900})
        page.goto(page_file.as_uri())
        box = page.locator(LAST_SECTION_SHOWN).bounding_box()
        clip = {"x": 0, "y": 0, "width": 1360, "height": box["y"] + box["height"] + 15}
        page.screenshot(path=image, full_page=True, clip=clip)


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("error: the screenshot needs chromium on PATH")
    npuperf = shutil.which("npuperf", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = write_tflite(example_network(), folder / "example.tflite")
        for command, kept in COMMANDS.items():
            done = subprocess.run([npuperf, *command.split()], cwd=folder, stdout=subprocess.PIPE, check=True)
            if kept:
                (folder / kept).write_bytes(done.stdout)
        model.unlink()
        listed = "\n".join(f"npuperf {command}" + (f" > {kept}" if kept else "") for command, kept in COMMANDS.items())
        (folder / "README.md").write_text(
            "# Samples\n\n`python benchmarks/samples.py` saves the built-in example network as `example.tflite`, and "
            f"makes these files with:\n\n```text\n{listed}\n```\n\n"
            "The two pages are over 5 MB each, and are not kept in git: run the script, or those commands,"
            " to see them.\n"
            "They embed Plotly's plotly.js and Oliver Folkerd's Tabulator, both under the MIT licence.\n"
        )
        screenshot(folder / "example.html", ROOT / "docs" / "report.png", chromium)
        shutil.rmtree(SAMPLES, ignore_errors=True)
        shutil.copytree(folder, SAMPLES, copy_function=shutil.copyfile)
    SAMPLES.chmod(0o755)


if __name__ == "__main__":
    main()
