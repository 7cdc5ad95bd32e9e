"""The docs' examples run, their links lead somewhere, and nothing public is left out of them."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import typer.main

import smallcrowd
from smallcrowd.cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
CODE = "\n".join(re.findall(r"^```.*?^```|`[^`]+`", TEXT, re.MULTILINE | re.DOTALL))
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples(page, run, tmp_path, monkeypatch):
    """A Python block that opens with a file name in a comment is also saved under that name."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            if named := re.match(r"# (\w+\.py)\n", code):
                Path(named[1]).write_text(code, encoding="utf-8")
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if words[:1] == ["smallcrowd"]:
                run(*words[1:])
            elif words[:1] == ["cd"]:
                monkeypatch.chdir(words[1])
            elif words:
                subprocess.run(line, shell=True, check=True, timeout=60)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], link


def documented(name, code=CODE):
    """As a whole word in code formatting. Part of a path, of a file's name or of a flag is not the name."""
    return re.search(rf"(?<![\w/-]){re.escape(name)}(?![\w/-]|\.(csv|npz|json|html|toml|md|py)\b)", code) is not None


def test_a_name_within_another_is_not_documented():
    assert documented("plot", "`smallcrowd.plot(result)`")
    assert not any(
        documented("plan", code) for code in ("`planning`", "`--plan`", "`plan.json`", "`my_plan`", "`/plan/`")
    )
    assert not documented("--gold", "`--gold-share`")


def commands(group, path=()):
    for name, command in group.commands.items():
        yield from commands(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]


@pytest.mark.parametrize(
    ("path", "command"),
    list(commands(typer.main.get_command(app))),
    ids=lambda part: " ".join(part) if isinstance(part, tuple) else "",
)
def test_every_command_and_flag_is_documented(path, command):
    assert documented(f"smallcrowd {' '.join(path)}")
    assert f"smallcrowd {' '.join(path)}" in command.help, "its help needs an example"
    flags = [option for parameter in command.params for option in parameter.opts if option.startswith("--")]
    assert [flag for flag in flags if not documented(flag)] == []


def test_every_exported_name_exists_and_is_documented():
    assert [name for name in smallcrowd.__all__ if not documented(getattr(smallcrowd, name).__name__)] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
