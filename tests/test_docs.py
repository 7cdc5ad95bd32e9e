"""The manual's examples run and print what it shows, and the generated reference has words for all that is public.

`make docs` checks the links.
"""

import inspect
import pkgutil
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import typer.main

import smallcrowd
from smallcrowd.cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LIBRARY = tomllib.loads((ROOT / "docs/reference/library.toml").read_text(encoding="utf-8"))
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)


def wording(text):
    """Without its spacing and its numbers, whose last digits can differ between machines."""
    return " ".join(re.sub(r"\d+([.,]\d+)*(e-\d+)?", "0", text).split())


def not_printed(shown, printed):
    """The parts of a shown output that the command did not print. `...` stands for whatever is left out."""
    return [part for part in re.split(r"\n|\.\.\.", shown) if wording(part) not in wording(printed)]


def test_shown_output_may_differ_only_in_its_numbers():
    printed = "Read 1,200 labels.\nAccepted:  91.5% of\ntasks."
    assert not_printed("Read 7 labels.\n...\nAccepted: 90% of tasks.", printed) == []
    assert not_printed("Read 1,200 rows.", printed) == ["Read 1,200 rows."]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8"))], ids=lambda page: page.name
)
def test_examples(page, run, tmp_path, monkeypatch):
    """A Python block that opens with a file name in a comment is also saved under that name."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code, shown in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            if named := re.match(r"# (\w+\.py)\n", code):
                Path(named[1]).write_text(code, encoding="utf-8")
            exec(compile(code, page.name, "exec"), names)
            continue
        printed = ""
        for line in code.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if words[:1] == ["smallcrowd"]:
                outcome = run(*words[1:])
                printed += outcome.err + outcome.out
            elif words[:1] == ["cd"]:
                monkeypatch.chdir(words[1])
            elif words:
                printed += subprocess.check_output(line, shell=True, encoding="utf-8", timeout=60)
        assert not_printed(shown, printed) == [], printed


def commands(group, path=()):
    for name, command in group.commands.items():
        yield from commands(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]


def explains(text):
    return len((text or "").split()) >= 3


@pytest.mark.parametrize(
    ("path", "command"),
    list(commands(typer.main.get_command(app))),
    ids=lambda part: " ".join(part) if isinstance(part, tuple) else "",
)
def test_every_command_and_flag_has_help(path, command):
    assert f"smallcrowd {' '.join(path)}" in command.help, "its help needs an example"
    assert [parameter.opts for parameter in command.params if not explains(parameter.help)] == []


def has_docstring(thing):
    """One of its own. A dataclass without one is given its signature."""
    return explains(thing.__doc__) and not thing.__doc__.startswith(f"{getattr(thing, '__name__', '')}(")


def test_every_exported_name_has_a_docstring():
    assert [name for name in smallcrowd.__all__ if not has_docstring(getattr(smallcrowd, name))] == []


def test_the_reference_lists_every_exported_name():
    assert sorted([*LIBRARY["functions"], *LIBRARY["models"], *LIBRARY["classes"]]) == sorted(smallcrowd.__all__)


@pytest.mark.parametrize(("name", "members"), (LIBRARY["models"] | LIBRARY["classes"] | LIBRARY["results"]).items())
def test_every_listed_member_exists(name, members):
    owner = pkgutil.resolve_name(f"smallcrowd.{name}")
    fields = {field for base in owner.__mro__ for field in inspect.get_annotations(base)}
    assert [member for member in members if member not in fields and not hasattr(owner, member)] == []
    methods = (getattr(owner, member) for member in members if member not in fields and member != "to_dict")
    assert [each for each in methods if callable(each) and not explains(inspect.getdoc(each))] == []


def test_the_readme_and_the_menu_list_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
    menu = (ROOT / "zensical.toml").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f'"{page.relative_to(ROOT / "docs")}"' not in menu] == []
