"""Brings the output that a page of the manual shows up to date, by running the commands above it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_SHOWN = re.compile(r"(```sh\n(?P<command>[^`]*)```\n\n```text\n)(?P<output>[^`]*)(?=```)")


def with_current_output(page):
    """Each paragraph that is shown is found again by its first two words."""

    def refreshed(match):
        _, *words = shlex.split(match["command"].replace("\\\n", " "))
        command = [sys.executable, "-m", "npuperf", *(word for word in words if word != "model.tflite")]
        printed = subprocess.run(command, cwd=folder, check=True, capture_output=True, encoding="utf-8").stdout
        starts = (" ".join(paragraph.split()[:2]) for paragraph in match["output"].split("\n\n"))
        # A table's rows are indented under its title.
        found = (re.search(rf"^{re.escape(start)}.*\n(  .*\n)*", printed, re.MULTILINE)[0] for start in starts)
        return match[1] + "\n".join(found)

    with TemporaryDirectory() as folder:
        for text, name in re.findall(r"```ini\n(; (\S+)\n[^`]*)```", page):
            Path(folder, name).write_text(text, encoding="utf-8")
        return _SHOWN.sub(refreshed, page)
