"""Runs Vela, as a process of its own."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

from npuperf.errors import NpuperfError
from npuperf.explore.deployment.settings import INI_NAME

# Vela names its files after the model's, and tells formats by their endings. So it gets a copy with a plain name.
SOURCE_NAME, COMPILED_NAME = "model.tflite", "model_vela.tflite"
_LONGEST_COMPLAINT = 400


class VelaError(NpuperfError):
    """Vela gave no file that can be used."""


def find_vela(command: str | Path | None) -> tuple[str, ...]:
    """The command's words, as they work from any folder."""
    if command is None:
        # The `vela` extra installs it beside npuperf, which need not be on the PATH.
        found = "vela" if shutil.which("vela") else shutil.which("vela", path=sysconfig.get_path("scripts"))
        if not found:
            raise NpuperfError("cannot find Vela: run `pip install 'npuperf[vela]'`, or pass --vela COMMAND")
        return (found,)
    try:
        words = [str(command)] if shutil.which(command) else shlex.split(str(command))
    except ValueError as error:
        raise NpuperfError(f"cannot read --vela {command}: {error}") from None
    if not (words and shutil.which(words[0])):
        raise NpuperfError(f"cannot find Vela as '{command}': give --vela a program, or leave it out")
    program, *arguments = words
    return (
        str(Path(program).absolute()) if os.sep in program else program,
        *(str(Path(word).absolute()) if os.path.isfile(word) else word for word in arguments),  # noqa: PTH113
    )


def run_vela(command: Sequence[str], model: bytes, ini: str, flags: Sequence[str]) -> bytes:
    """Each run has a new folder, so that no earlier file can be taken for its result."""
    with tempfile.TemporaryDirectory(prefix="npuperf-") as name:
        folder = Path(name)
        (folder / SOURCE_NAME).write_bytes(model)
        (folder / INI_NAME).write_text(ini, encoding="ascii")
        arguments = [str(folder / SOURCE_NAME), "--output-dir", name, "--config", str(folder / INI_NAME), *flags]
        try:
            done = subprocess.run(
                [*command, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
            )
        except OSError as error:
            raise VelaError(f"cannot start Vela as {shlex.join(command)} ({error.strerror})") from None
        if done.returncode < 0:
            raise VelaError(f"Vela crashed ({signal.strsignal(-done.returncode)})")
        if done.returncode or not (folder / COMPILED_NAME).is_file():
            what = f"failed with status {done.returncode}" if done.returncode else "wrote no compiled file"
            raise VelaError(f"Vela {what} ({_complaint(done.stderr.strip() or done.stdout.strip())})")
        return (folder / COMPILED_NAME).read_bytes()


def _complaint(output: str) -> str:
    """What follows a traceback, or else the last line."""
    *before, message = re.split(r"^[\w.]*(?:Error|Exception): ", output, flags=re.MULTILINE)
    words = (message if before else output.rpartition("\n")[2]).split()
    return " ".join(words)[:_LONGEST_COMPLAINT] or "it gave no reason"
