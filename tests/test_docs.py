"""The manual's commands run as written, and its links lead somewhere."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from command_line import run
from report_cases import many_passes
from tflite_writer import write_tflite

from npuperf.readers.example import example_network

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith("npuperf ")]


@pytest.fixture
def with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tflite(replace(example_network(), name="model"), tmp_path / "model.tflite")


def run_page(page):
    """Yields the lines that the page's commands print, and then runs its Python."""
    names = dict.fromkeys(re.findall(r"\w+\.tflite", page.read_text(encoding="utf-8")))
    for index, name in enumerate(name for name in names if name != "model.tflite"):
        write_tflite(many_passes(4 + 4 * index), Path(name))
    # A block whose first line is a comment that names a file is that file.
    for block in (*blocks(page, "ini"), *blocks(page, "toml"), *blocks(page, "csv")):
        if name := re.match(r"[;#] (\S+\.\w+)\n", block):
            Path(name[1]).write_text(block, encoding="utf-8")
    for command in commands(page):
        words, _, target = command.partition(" > ")
        done = run(*shlex.split(words, comments=True)[1:])
        assert done.status == 0, f"{command}\n{done.err}"
        if target:
            Path(shlex.split(target, comments=True)[0]).write_text(done.out, encoding="utf-8")
        yield from done.out.splitlines()
    for code in blocks(page, "python"):
        if code.startswith("import npuperf"):
            exec(code, {})


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_run_as_written(page, with_a_model):
    printed = set(run_page(page))
    assert printed
    if page.name == "study.md":
        assert set("".join(blocks(page, "text")).splitlines()) - printed == set()


def test_the_readmes_python_runs(with_a_model, capsys):
    (code,) = blocks(ROOT / "README.md", "python")
    exec(code, {})
    assert "pointwise1" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_worked_pass_in_the_manual_is_what_npuperf_computes(with_a_model):
    text = (ROOT / "docs" / "model.md").read_text(encoding="utf-8")
    (by_hand,) = re.findall(r"\*\*([\d,]+) cycles\*\*", text)
    row = next(line for line in run("estimate", "--verbose-performance").out.splitlines() if " pointwise2 " in line)
    assert by_hand in row.split()
