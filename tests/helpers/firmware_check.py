"""Builds what `deploy` wrote into a program, with g++."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple


class Linked(NamedTuple):
    arena_bytes: int
    # The resolver's methods, in the order in which they were called.
    methods: list[str]
    model: bytes


def linked(folder, network):
    """What a program that is built from the model's three files sees. A stand-in takes the resolver's place."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for ending in ("_model.cc", "_model.h", "_operators.h"):
            shutil.copy(folder / f"{network}{ending}", scratch / ending)
        (prefix,) = re.findall(r"(\w+)_model_bytes =", (scratch / "_model.h").read_text())
        methods = re.findall(r"resolver\.(\w+)\(", (scratch / "_operators.h").read_text())
        members = "".join(f'int {one}() {{ std::printf(" {one}"); return 0; }}' for one in methods)
        (scratch / "main.cc").write_text(f"""
            #include <cstdint>
            #include <cstdio>
            #include "_model.h"
            #include "_operators.h"
            struct Resolver {{ {members} }};
            int main() {{
                Resolver resolver;
                std::printf("%zu", {prefix}_arena_bytes);
                if (!{prefix}_add_operators(resolver)) return 1;
                if (reinterpret_cast<std::uintptr_t>({prefix}_model) % 16) return 1;
                std::printf("\\n");
                std::fwrite({prefix}_model, 1, {prefix}_model_bytes, stdout);
            }}
        """)
        flags = ["-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror"]
        subprocess.run(["g++", *flags, "main.cc", "_model.cc", "-o", "main"], cwd=scratch, check=True)
        line, _, model = subprocess.run([scratch / "main"], capture_output=True, check=True).stdout.partition(b"\n")
    arena_bytes, *called = line.decode().split()
    return Linked(int(arena_bytes), called, model)


def remade(folder, network):
    """The compiled file that the script makes, once the first is gone."""
    (path := folder / f"{network}_vela.tflite").unlink()
    subprocess.run(["sh", "compile.sh"], cwd=folder, capture_output=True, check=True)
    return path.read_bytes()
