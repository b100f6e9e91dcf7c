import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_damaged_exports_programs_and_tosa_graphs_give_a_result_or_a_clear_error():
    fuzzer = Path(__file__).parents[1] / "helpers/torch_fuzzer.py"
    run = subprocess.run([sys.executable, fuzzer, "0", "200"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert 0 < int(re.search(r"(\d+) accepted", run.stdout)[1]) < 200
