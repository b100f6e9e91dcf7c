"""The main job works from a fresh environment, away from the checkout."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).parent.parent
NATIVE = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["npuperf"]["native"]


class Install:
    def __init__(self, folder, source, **variables):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
        self.run("pip", "install", source, **variables)
        (self.package,) = (folder / "env").glob("lib/*/site-packages/npuperf")

    def run(self, program, *arguments, **variables):
        command, env = [self.folder / "env" / "bin" / program, *arguments], os.environ | variables
        return subprocess.run(command, cwd=self.folder, env=env, check=True, capture_output=True, text=True).stdout

    def native_modules(self):
        return [name for name in NATIVE if any(self.package.glob(f"{name}.*.so"))]


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT], check=True)
    return Install(folder, next((folder / "dist").glob("*.whl")))


@pytest.fixture(scope="module")
def from_git_without_compiler(tmp_path_factory):
    return Install(tmp_path_factory.mktemp("git"), f"git+{ROOT.as_uri()}", CC="false")


@pytest.mark.parametrize("name", ["from_wheel", "from_git_without_compiler"])
def test_a_fresh_install_estimates_with_the_shipped_configs(name, request):
    install = request.getfixturevalue(name)
    assert "Ethos_U85_512" in install.run("npuperf", "estimate", "--config", "ethos-u85.ini", "--html")
    assert (install.folder / "output" / "example.html").stat().st_size
    assert "nxp-imx93.ini" in install.run("npuperf", "configs")
    assert install.run("npuperf", "--version").startswith("npuperf ")
    assert (install.package / "py.typed").exists()


def test_native_modules_are_built_where_there_is_a_compiler(from_wheel, from_git_without_compiler):
    assert from_wheel.native_modules() == NATIVE
    assert from_git_without_compiler.native_modules() == []


@pytest.mark.parametrize("config", ["ethos-u55.ini", "ethos-u85.ini", "nvdla.ini", "systolic.ini"])
def test_native_modules_change_no_figure(config, from_wheel, from_git_without_compiler):
    axes = ["macs=128:1024:192", "local_ram_bytes=16KiB:256KiB:x2", "arena_cache_size=8KiB:128KiB:x2"]
    tables = []
    for install in (from_wheel, from_git_without_compiler):
        varied = (word for axis in axes for word in ("--vary", axis))
        install.run("npuperf", "sweep", "--config", config, *varied, "--output", f"{config}.csv")
        tables.append((install.folder / f"{config}.csv").read_text(encoding="utf-8"))
    assert tables[0] == tables[1]
    assert tables[0].count("\n") == 1 + 5 * 5 * 5
