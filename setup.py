"""Builds the planner's inner loops as native modules. They are ordinary Python, and run as that where this fails."""

import shutil
import sys
import tomllib
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from setuptools import Distribution, find_packages, setup
from setuptools.command.build_ext import build_ext

MODULES = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["tool"]["npuperf"]["native"]
# The dependencies are absent while a wheel is built. Ignoring them everywhere makes every build the same.
MYPY_FLAGS = ["--config-file=", "--ignore-missing-imports", "--follow-imports=silent", "--no-site-packages"]
# A fused multiply-add would round otherwise than Python does. The second flag shortens calls into Python.
C_FLAGS = [] if sys.platform == "win32" else ["-ffp-contract=off", "-fno-plt"]


class WithNativeModules(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class BuildNativeModules(build_ext):
    def run(self) -> None:
        """The modules share one library, so either all of them are installed or none."""
        # In a checkout they would hide later edits to their source.
        if self.editable_mode:
            return
        for stale in Path(self.build_lib).rglob(f"*{EXTENSION_SUFFIXES[0]}"):
            stale.unlink()
        built = Path(self.build_temp, "built")
        shutil.rmtree(built, ignore_errors=True)
        try:
            self._build_into(built)
        except (Exception, SystemExit) as error:
            self.warn(f"npuperf is installed without its native modules, which only makes it slower: {error}")
        else:
            shutil.copytree(built, self.build_lib, dirs_exist_ok=True)

    def _build_into(self, folder: Path) -> None:
        from mypyc.build import mypycify

        extensions = mypycify(
            [*MYPY_FLAGS, f"--cache-dir={self.build_temp}/mypy", *(f"npuperf/{name}.py" for name in MODULES)],
            debug_level="0",
            group_name="npuperf.native",
            target_dir=f"{self.build_temp}/c",
        )
        for extension in extensions:
            extension.extra_compile_args = [*extension.extra_compile_args, *C_FLAGS]
        command = build_ext(Distribution({"ext_modules": extensions}))
        command.build_lib, command.build_temp, command.parallel = str(folder), self.build_temp, True
        command.ensure_finalized()
        command.run()


PACKAGES = [*find_packages(include=["npuperf", "npuperf.*"]), "npuperf.configs"]
setup(packages=PACKAGES, distclass=WithNativeModules, cmdclass={"build_ext": BuildNativeModules})
