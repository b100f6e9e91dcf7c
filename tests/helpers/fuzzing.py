"""Runs a fuzzer in a process of its own, whose memory it caps."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


def accepted_by(fuzzer, rounds):
    """How many of the damaged files gave a result. The others must have given a clear error."""
    if sys.platform != "linux":
        pytest.skip("the memory cap needs Linux")
    command = [sys.executable, Path(__file__).with_name(f"{fuzzer}.py"), "0", str(rounds)]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return int(re.search(r"(\d+) accepted", run.stdout)[1])
