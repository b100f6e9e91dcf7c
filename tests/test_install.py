"""The main job works from a fresh environment, away from the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).parent.parent


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT], check=True)
    return next((folder / "dist").glob("*.whl"))


@pytest.mark.parametrize("source", [wheel, lambda folder: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_a_fresh_install_estimates_with_the_shipped_configs(source, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)

    def run(program, *arguments):
        command = [tmp_path / "env" / "bin" / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    run("pip", "install", source(tmp_path))
    assert "Ethos_U85_512" in run("npuperf", "estimate", "--config", "ethos-u85.ini", "--html")
    assert (tmp_path / "output" / "example.html").stat().st_size
    assert "nxp-imx93.ini" in run("npuperf", "configs")
    assert run("npuperf", "--version").startswith("npuperf ")
    assert list((tmp_path / "env").glob("lib/*/site-packages/npuperf/py.typed"))
