"""Compiles the planner's inner loops with mypyc. They are ordinary Python, and run as that where it cannot."""

import shutil
import tomllib
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_ext import build_ext

PROJECT = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
MYPY_FLAGS = ["--config-file=", "--ignore-missing-imports", "--follow-imports=silent", "--no-site-packages"]


class WithKernel(Distribution):
    def has_ext_modules(self):
        return True


class BuildKernel(build_ext):
    def run(self):
        # In a checkout, compiled modules would hide later edits to their source.
        if self.editable_mode:
            return
        for stale in Path(self.build_lib).rglob("*" + self.get_ext_filename("module").removeprefix("module")):
            stale.unlink()
        built = Path(self.build_temp, "built")
        shutil.rmtree(built, ignore_errors=True)
        try:
            self._compile(built)
        except (Exception, SystemExit) as error:
            self.warn(f"npuperf is installed without its compiled modules, which only makes it slower: {error}")
        else:
            shutil.copytree(built, self.build_lib, dirs_exist_ok=True)

    def _compile(self, folder):
        from mypyc.build import mypycify

        modules = [f"npuperf/{name}.py" for name in PROJECT["tool"]["npuperf"]["compiled"]]
        extensions = mypycify(
            [*MYPY_FLAGS, f"--cache-dir={self.build_temp}/mypy", *modules],
            opt_level="3",
            debug_level="0",
            group_name="npuperf.kernel",
            target_dir=f"{self.build_temp}/c",
        )
        if self.compiler != "msvc":
            # A fused multiply-add would round otherwise than Python does. The second flag shortens calls into Python.
            extensions[0].extra_compile_args = [*extensions[0].extra_compile_args, "-ffp-contract=off", "-fno-plt"]
        command = build_ext(Distribution({"ext_modules": extensions}))
        command.build_lib, command.build_temp, command.parallel = str(folder), self.build_temp, True
        command.ensure_finalized()
        command.run()


setup(distclass=WithKernel, cmdclass={"build_ext": BuildKernel})
