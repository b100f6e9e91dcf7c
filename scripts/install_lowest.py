"""Installs npuperf, with each dependency at the lowest version that pyproject.toml allows.

An editable install has no native modules, so this also tests the same code as plain Python.
"""

import subprocess
import sys
import tomllib
from pathlib import Path

root = Path(__file__).parent.parent
project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
pins = [requirement.replace(">=", "==") for requirement in project["dependencies"] + extras["test"]]
subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *pins, "--editable", root], check=True)
