"""Brings the output that a page of the manual shows up to date, by running the commands above it."""

import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from npuperf.readers.example import example_network

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from report_cases import many_passes
from tflite_writer import write_tflite

_SHOWN = re.compile(r"(```sh\n(?P<command>[^`]*)```\n\n(?:[^`]+\n\n)?```text\n)(?P<output>[^`]*)(?=```)")


def write_models(page, folder):
    """`model.tflite` is the built-in example, and each other file that the page names is a small network."""
    write_tflite(replace(example_network(), name="model"), Path(folder, "model.tflite"))
    names = dict.fromkeys(re.findall(r"\w+\.tflite", page))
    for index, name in enumerate(name for name in names if name != "model.tflite"):
        write_tflite(many_passes(4 + 4 * index), Path(folder, name))


def with_current_output(page):
    """Each paragraph that is shown is found again by its first two words."""

    def refreshed(match):
        _, *words = shlex.split(match["command"].replace("\\\n", " "))
        command = [sys.executable, "-m", "npuperf", *words]
        printed = subprocess.run(command, cwd=folder, check=True, capture_output=True, encoding="utf-8").stdout
        starts = (" ".join(paragraph.split()[:2]) for paragraph in match["output"].split("\n\n"))
        # A table's rows are indented under its title.
        found = (re.search(rf"^{re.escape(start)}.*\n(  .*\n)*", printed, re.MULTILINE)[0] for start in starts)
        return match[1] + "\n".join(found)

    with TemporaryDirectory() as folder:
        write_models(page, folder)
        for text, name in re.findall(r"```ini\n(; (\S+)\n[^`]*)```", page):
            Path(folder, name).write_text(text, encoding="utf-8")
        return _SHOWN.sub(refreshed, page)
