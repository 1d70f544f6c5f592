"""The manual's snippets run, its links lead somewhere, and its signatures are the code's."""

import inspect
import re
import shlex
from functools import reduce
from pathlib import Path

import pytest

import pystruct_distro
from cli_samples import conllu
from pystruct_distro import plotting
from pystruct_distro.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [line for line in lines if re.match(r"(echo .*\| )?pystruct-distro (?!demo)", line)]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@each([page for page in PAGES if blocks(page, "python")])
@pytest.mark.filterwarnings("error::UserWarning")
def test_python_snippets_run_without_warnings(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, code in enumerate(blocks(page, "python"), 1):
        exec(compile(code, f"{page.name}, snippet {number}", "exec"), namespace)
    assert number == page.read_text("utf-8").count("```py"), "a snippet was passed over"


@each([page for page in PAGES if commands(page)])
def test_commands_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for split in ("train", "dev", "test"):
        Path(f"{split}.conllu").write_text(conllu(20), "utf-8")
    for line in commands(page):
        piped = ""
        for command in line.split(" | "):
            program, *arguments = shlex.split(command, comments=True)
            if program == "echo":
                piped = " ".join(arguments) + "\n"
                continue
            Path("piped").write_text(piped, "utf-8")
            with open("piped") as stdin:
                monkeypatch.setattr("sys.stdin", stdin)
                assert main(arguments) == 0, line
            piped = capsys.readouterr().out


@each(PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(link)
    assert not broken


def test_the_reference_lists_every_public_signature():
    text = re.sub(r"\n +", " ", "".join(blocks(ROOT / "docs/api.md", "text")))
    listed = dict(re.findall(r"^([\w.]+)(\(.*\))$", text, re.M))
    public = {name: getattr(m, name) for m in (pystruct_distro, plotting) for name in m.__all__}
    names = {*pystruct_distro.__all__, *plotting.__all__} - {"__version__"}
    assert {name.partition(".")[0] for name in listed} == names
    for name, documented in listed.items():
        first, *rest = name.split(".")
        member = reduce(getattr, rest, public[first])
        parameters = inspect.signature(member).parameters
        bare = [p.replace(annotation=p.empty) for key, p in parameters.items() if key != "self"]
        assert documented == str(inspect.Signature(bare)) and member.__doc__, name
