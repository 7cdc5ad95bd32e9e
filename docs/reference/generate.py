"""Writes the manual into `out/pages`, with the reference wherever a page has `<!-- generated: KIND ARGUMENTS -->`."""

import dataclasses
import inspect
import json
import os
import pkgutil
import re
import shutil
import tomllib
from pathlib import Path

import django
import griffe
import typer.main

import smallcrowd
from smallcrowd.cli.main import app
from smallcrowd.data.combinations import KINDS, LIMITS, flag
from smallcrowd.io.keywords import OPTIONS
from smallcrowd.models.estimator import traits_of
from smallcrowd.models.inputs import Sides
from smallcrowd.models.registry import MODELS

ROOT = Path(__file__).parents[2]
PANELS = ("Modelling", "Reading labels")
"""The options that many commands share, and that the page gives once."""
LIBRARY = tomllib.loads(Path(__file__).with_name("library.toml").read_text(encoding="utf-8"))


def table(headings, rows):
    def cell(text):
        # A bar within backticks is safe as it stands.
        return re.sub(r"(`[^`]*`)|\|", lambda found: found[1] or r"\|", " ".join(text.split()))

    rows = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)


def options_table(parameters):
    def row(each):
        if each.param_type_name == "argument":
            return f"`{each.metavar or each.name.upper()}`", each.help
        value = "" if each.is_flag else f" {each.metavar or each.name.upper()}"
        default = f" Default: `{each.default}`." if each.default not in (None, "") and not each.is_flag else ""
        flags = ", ".join([*each.opts, *each.secondary_opts])
        return f"`{flags}{value}`", each.help + (" Required." if each.required else default)

    return table(["Option", "Meaning"], map(row, parameters))


def in_panel(command, panel):
    return [each for each in command.params if each.rich_help_panel == panel and not each.hidden]


def command_sections(group, path=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from command_sections(command, f"{path}{name} ")
            continue
        yield f"## {path}{name}"
        yield inspect.cleandoc(command.help)
        yield options_table(each for each in command.params if each.rich_help_panel not in PANELS)
        if modelling := ", ".join(f"`{each.opts[0]}`" for each in in_panel(command, "Modelling")):
            yield f"Of the [modelling options](#modelling), it takes {modelling}."
        if in_panel(command, "Reading labels"):
            yield "It also takes the options for [reading labels](#reading-labels)."


def commands():
    root = typer.main.get_command(app)
    yield from inspect.cleandoc(root.help).split("\n\n")[1:]
    yield options_table(root.params)
    yield from command_sections(root)
    for panel in PANELS:
        yield f"## {panel}"
        yield options_table(in_panel(root.commands["aggregate"], panel))


def limits():
    commands = typer.main.get_command(app).commands

    def named(names):
        words = []
        for name in names.split():
            if name in KINDS:
                words += [model for model, make in MODELS.items() if name in traits_of(make()).kinds]
            else:
                words.append(name if name in commands else flag(name))
        *first, last = (f"`{word}`" for word in words)
        return f"{', '.join(first)} or {last}" if first else last

    yield "\n".join(f"- {message.format(named(these), named(those))}" for these, those, message in LIMITS)


def library(section):
    for name in LIBRARY[section]:
        path = f"smallcrowd.{name}" if section == "results" else f"{getattr(smallcrowd, name).__module__}.{name}"
        members = section != "functions" and (LIBRARY[section][name] or False)
        options = {"members": members, "inherited_members": members, "merge_init_into_class": section == "models"}
        yield f"::: {path}\n    options: {json.dumps(options)}"
        if section == "functions" and "sides" in getattr(smallcrowd, name).__annotations__:
            yield f"`**sides` are {', '.join(f'`{key}`' for key in Sides.__annotations__)}, as for `aggregate`."
        if name == "read_labels":
            yield table(["Keyword", "Meaning"], [(f"`{key}`", option.help) for key, option in OPTIONS.items()])


def keys(path):
    """The keys of a TOML table, from the dataclass that reads it. A nested table has no docstring, but a section."""
    module, _, name = f"smallcrowd.web.{path}".rpartition(".")
    source = ROOT / "src" / f"{module.replace('.', '/')}.py"
    fields = griffe.visit(module, source, source.read_text(encoding="utf-8"))[name].attributes

    defaults = {each.name: each.default for each in dataclasses.fields(pkgutil.resolve_name(f"{module}:{name}"))}

    def default(key):
        return "" if defaults[key] in (dataclasses.MISSING, None, "", ()) else f"`{json.dumps(defaults[key])}`"

    rows = [(f"`{key}`", default(key), fields[key].docstring.value) for key in defaults if fields[key].docstring]
    yield table(["Key", "Default", "Meaning"], rows)


def shape(schema):
    """A JSON schema in a few words."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return " or ".join(map(shape, schema["anyOf"]))
    if "enum" in schema:
        return ", ".join(f"`{each}`" for each in schema["enum"])
    if "properties" in schema:
        return f"`{{{', '.join(schema['properties'])}}}`"
    return f"a list of {shape(schema['items'])}" if "items" in schema else schema["type"]


def query(parameter):
    schema = parameter["schema"]
    default = f". Default: `{json.dumps(schema['default'])}`" if "default" in schema else ""
    return f"`{parameter['name']}=`: {shape(schema).removesuffix(' or null')}{default}"


def routes():
    os.environ["DJANGO_SETTINGS_MODULE"] = "smallcrowd.web.settings"
    django.setup()
    from smallcrowd.web.api.urls import api

    described = api.get_openapi_schema(path_prefix="/")
    for path, methods in described["paths"].items():
        for method, route in methods.items():
            yield f"### {method.upper()} {path.removeprefix('/projects/{slug}') or 'the project'}"
            yield route["description"]
            lines = [query(each) for each in route["parameters"] if each["in"] == "query"]
            for verb, part in (("Takes", route.get("requestBody", {})), ("Gives", route["responses"][200])):
                if schema := part.get("content", {}).get("application/json", {}).get("schema"):
                    lines.append(f"{verb} {shape(schema)}")
            yield "\n".join(f"- {line}" for line in lines)
    yield "## Answers"
    for name, schema in described["components"]["schemas"].items():
        rows = [(f"`{key}`", shape(each), each.get("description", "")) for key, each in schema["properties"].items()]
        yield from (f"### {name}", schema.get("description", ""), table(["Field", "Type", "Meaning"], rows))


PARTS = {each.__name__: each for each in (commands, limits, library, keys, routes)}


def generated(found):
    kind, *arguments = found[1].split()
    return "\n\n".join(PARTS[kind](*arguments))


def write_pages(target):
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(ROOT / "docs", target, ignore=shutil.ignore_patterns("*.py", "*.toml", "__pycache__"))
    for page in target.rglob("*.md"):
        page.write_text(re.sub(r"<!-- generated: (.*?) -->", generated, page.read_text("utf-8")), "utf-8")
    for source, page in (("README.md", "index.md"), ("CHANGELOG.md", "changelog.md")):
        text = (ROOT / source).read_text("utf-8").replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        (target / page).write_text(text, "utf-8")


if __name__ == "__main__":
    write_pages(ROOT / "out" / "pages")
