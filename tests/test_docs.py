"""The manual's commands run as written, and its links lead somewhere."""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

import generate_docs
import pytest
from command_line import run
from shown_output import write_models
from tflite_writer import write_tflite
from vela_stand_in import StandIn

from npuperf.readers.example import example_network

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTES = [*sorted(ROOT.glob("reports/*.md")), ROOT / "benchmarks/README.md", ROOT / "npuperf/backends/README.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith("npuperf ")]


@pytest.fixture
def with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tflite(replace(example_network(), name="model"), tmp_path / "model.tflite")
    vela = StandIn(tmp_path / "tools", {"Size": (20_000, 2), 0: (40_000, 1)})
    monkeypatch.setenv("PATH", str(vela.folder), prepend=os.pathsep)


def run_page(page):
    """Yields the lines that the page's commands print, and then runs its Python."""
    write_models(page.read_text(encoding="utf-8"), ".")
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


@pytest.mark.parametrize("key", ["core_clock", "OffChipFlash_bandwidth"])
def test_the_studys_fronts_hold_a_trade_off(key):
    fronts = re.findall(r"^Pareto front.*\n((?:  .*\n)+)", (ROOT / "docs" / "study.md").read_text("utf-8"), re.M)
    assert len(fronts) == 2
    for headings, *rows in (map(str.split, front.splitlines()) for front in fronts):
        assert len({row[headings.index(key)] for row in rows}) > 1


def test_the_readme_opens_with_what_its_first_command_prints(with_a_model):
    (shown,) = blocks(ROOT / "README.md", "text")
    assert set(shown.splitlines()) <= set(run("estimate", "--config", "himax-we2.ini").out.splitlines())


def test_the_readmes_python_runs(with_a_model, capsys):
    (code,) = blocks(ROOT / "README.md", "python")
    exec(code, {})
    assert "pointwise1" in capsys.readouterr().out


def links(page):
    """Each as the file that it leads to, and the heading within it."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    return [((page.parent / file).resolve() if file else page, heading) for file, heading in found]


def headings(page):
    found = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in found}


@pytest.mark.parametrize("page", [*PAGES, *NOTES], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(file.name, heading) for file, heading in links(page) if heading and heading not in headings(file)] == []


def test_the_index_leads_to_every_page():
    index = ROOT / "docs" / "README.md"
    assert {*ROOT.glob("docs/*.md")} - {file for file, _ in links(index)} == {index}


def test_pages_that_the_code_names_exist():
    sources = (path for folder in ("npuperf", "configs", "benchmarks") for path in (ROOT / folder).rglob("*"))
    text = "".join(path.read_text(encoding="utf-8") for path in sources if path.suffix in (".py", ".ini"))
    assert [name for name in set(re.findall(r"\bdocs/[\w-]+\.md", text)) if not (ROOT / name).exists()] == []


def test_generated_pages_are_current():
    for path, text in generate_docs.pages().items():
        assert path.read_text(encoding="utf-8") == text, "refresh it with: python scripts/generate_docs.py"


def test_the_worked_pass_in_the_manual_is_what_npuperf_computes(with_a_model):
    text = (ROOT / "docs" / "model.md").read_text(encoding="utf-8")
    (by_hand,) = re.findall(r"\*\*([\d,]+) cycles\*\*", text)
    row = next(line for line in run("estimate", "--verbose-performance").out.splitlines() if " pointwise2 " in line)
    assert by_hand in row.split()
