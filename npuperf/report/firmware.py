"""The files that go into firmware. A model's own name appears in C++ only as an identifier made from it."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from npuperf.errors import NpuperfError
from npuperf.explore.deployment.run import Build, Deployment
from npuperf.explore.deployment.settings import INI_NAME, WRITTEN_BY
from npuperf.explore.deployment.vela import COMPILED_NAME, SOURCE_NAME
from npuperf.hardware import Area
from npuperf.readers.tflite.reader import operator_kinds
from npuperf.runtimes.tflite_micro.head import ALIGNMENT_BYTES
from npuperf.runtimes.tflite_micro.resolver import resolver_method

ENDINGS = ("_vela.tflite", "_model.cc", "_model.h", "_operators.h")
_BYTES_A_LINE = 16


def firmware_files(deployment: Deployment, folder: Path) -> dict[Path, str | bytes]:
    files: dict[Path, str | bytes] = {}
    script = list(_script_head(deployment))
    for build, prefix in zip(deployment.builds, _identifiers(deployment.builds), strict=True):
        name, data = build.compiled.network, build.kept.data
        contents: list[str | bytes] = [data, _array(prefix, data)]
        contents += _header(prefix, build, deployment), _operators(prefix, data)
        files |= {folder / f"{name}{ending}": content for ending, content in zip(ENDINGS, contents, strict=True)}
        if not (source := build.source.path):
            files[source := folder / f"{name}_source.tflite"] = build.source.data
        script += _script_lines(build, deployment, _seen_from(folder, source))
    sources = {build.source.path.resolve() for build in deployment.builds if build.source.path}
    if taken := [path for path in files if path.resolve() in sources]:
        raise NpuperfError(f"{taken[0]} is one of the models, and would be written over: choose another --output-dir")
    return files | {ini_path(folder): deployment.settings.ini, folder / "compile.sh": os.fsencode("\n".join(script))}


def ini_path(folder: Path) -> Path:
    """Users' own configs often have this name."""
    if (path := folder / INI_NAME).is_file() and WRITTEN_BY.encode() not in path.read_bytes():
        raise NpuperfError(f"{path} is not from `npuperf deploy`, and would be lost: choose another --output-dir")
    return path


def _identifiers(builds: Iterable[Build]) -> list[str]:
    """Distinct, and none that C++ reserves."""
    found: list[str] = []
    for build in builds:
        words = re.findall("[A-Za-z0-9]+", build.compiled.network)
        name = "_".join(words if words and words[0][0].isalpha() else ["network", *words])
        while name in found:
            name += f"_{len(found) + 1}"
        found.append(name)
    return found


def _array(prefix: str, data: bytes) -> str:
    rows = (data[at : at + _BYTES_A_LINE].hex(",").replace(",", ", 0x") for at in range(0, len(data), _BYTES_A_LINE))
    body = ",\n    0x".join(rows)
    return f"""\
// {WRITTEN_BY}

// To choose the memory, define this as, for example, __attribute__((section("nn_model"))).
#ifndef MODEL_ATTRIBUTE
#define MODEL_ATTRIBUTE
#endif

alignas({ALIGNMENT_BYTES}) extern const unsigned char {prefix}_model[{len(data)}] MODEL_ATTRIBUTE = {{
    0x{body},
}};
"""


def _header(prefix: str, build: Build, deployment: Deployment) -> str:
    estimate, settings, together = build.compiled, deployment.settings, deployment.together
    config = settings.config

    def memory(area: Area) -> str:
        return config.part(area).encode("ascii", "replace").decode()

    def size(name: str, size_bytes: int) -> str:
        return f"constexpr std::size_t {prefix}_{name} = {size_bytes};"

    lines = [
        f"// {WRITTEN_BY} For an {settings.npu}, in {settings.system_name} and {settings.mode_name}.",
        "#pragma once\n\n#include <cstddef>\n",
        f"// The compiled model. Link it into {memory(config.constants.memory)}.",
        size("model_bytes", len(build.kept.data)),
        f"extern const unsigned char {prefix}_model[{prefix}_model_bytes];\n",
        f"// The arena to give TFLite Micro's interpreter. Link it into {memory(config.arena.memory)}.",
        size("arena_bytes", estimate.summary["tensor_arena_bytes"]),
        size("arena_alignment", config.mode.cpu_tensor_alignment),
    ]
    if together and together.arenas == "shared":
        lines.append("\n// In its place, the one arena of all the models, whose interpreters share a MicroAllocator.")
        lines.append(size("shared_arena_bytes", together.summary["tensor_arena_bytes"]))
    if settings.has_cache:
        lines.append(f"\n// The fast memory to give the NPU's driver, in {memory(Area.SRAM)}.")
        lines.append(size("cache_bytes", (together or estimate).footprint.working_bytes[Area.SRAM]))
    return "\n".join(lines) + "\n"


def _operators(prefix: str, data: bytes) -> str:
    methods = {kind: resolver_method(kind) for kind in sorted(operator_kinds(data))}
    own = "".join(f"\n// Add your own kernel for {kind!a} as well." for kind, method in methods.items() if not method)
    calls = " &&\n           ".join(f"resolver.{method}() == ok" for method in methods.values() if method)
    return f"""\
// {WRITTEN_BY}
#pragma once

constexpr unsigned int {prefix}_operator_count = {len(methods)};

// Give it a tflite::MicroMutableOpResolver<{len(methods)}>. It is true if every kernel was added.{own}
template <typename Resolver>
bool {prefix}_add_operators(Resolver& resolver) {{
    constexpr int ok = 0;  // kTfLiteOk
    return {calls or "true"};
}}
"""


def _seen_from(folder: Path, source: Path) -> str:
    """Relative where it can be, so that a project that holds both can be moved."""
    folder, source = folder.resolve(), source.resolve()
    return f"./{os.path.relpath(source, folder)}" if source.drive == folder.drive else str(source)


def _script_head(deployment: Deployment) -> Iterator[str]:
    yield f"""\
#!/bin/sh
# {WRITTEN_BY} It makes the same compiled files again: sh compile.sh [COMMAND THAT RUNS VELA]
set -eu
[ $# -gt 0 ] || set -- {shlex.join(deployment.vela)}
CDPATH= cd -P -- "$(dirname -- "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The C++ files hold the bytes and the sizes of one compiled file, so no other may take its place.
keep() {{
    found=$({{ sha256sum || shasum -a 256; }} < "$scratch/{COMPILED_NAME}" 2> /dev/null)
    if [ "${{found%% *}}" != "$2" ]; then
        printf '%s\\n' "$1 would differ: the model or Vela has changed. Run npuperf deploy again." >&2
        exit 1
    fi
    mv -f "$scratch/{COMPILED_NAME}" "$1"
}}
"""


def _script_lines(build: Build, deployment: Deployment, source: str) -> Iterator[str]:
    target = shlex.quote(f"./{build.compiled.network}{ENDINGS[0]}")
    yield f'cat {shlex.quote(source)} > "$scratch/{SOURCE_NAME}"'
    yield f'"$@" "$scratch/{SOURCE_NAME}" --output-dir "$scratch" --config {INI_NAME} \\'
    yield f"    {shlex.join(deployment.settings.hardware_flags)} \\"
    yield f"    {shlex.join(build.kept.flags)}"
    yield f"keep {target} {hashlib.sha256(build.kept.data).hexdigest()}\n"
