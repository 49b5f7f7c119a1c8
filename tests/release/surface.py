"""The public surface as lines of text. Run this file to add new lines to surface.txt."""

import dataclasses
import inspect
import re
import typing
from pathlib import Path

import typer

import lakegate
from lakegate import demo
from lakegate.checks.learned.metrics import COLUMN_METRICS, DELIVERY_METRICS
from lakegate.cli.commands import build_app
from lakegate.cli.commands.init import Started
from lakegate.infer.project import DraftedFeed
from lakegate.lake.meta import META_TABLES
from lakegate.modeltests import Tested
from lakegate.modeltests.cases import _TestFile
from lakegate.project import Settings
from lakegate.project.feeds import RESERVED_COLUMNS
from lakegate.project.models import ModelOptions
from lakegate.ui.app import create_app
from lakegate.ui.guards import Access

RECORD = Path(__file__).with_name("surface.txt")


def python_api():
    for name in lakegate.__all__:
        exported = getattr(lakegate, name)
        yield f"python {name}"
        if inspect.isfunction(exported):
            yield from _parameters(name, exported)
        elif issubclass(exported, Exception):
            yield from (f"python {name} is a {base.__name__}" for base in exported.__mro__[1:-3])
            if issubclass(exported, lakegate.LakegateError):
                yield f"python {name}.exit_code = {exported.exit_code}"
        else:
            yield from _members(name, exported)


def _members(name, kind):
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        yield f"json {name}.{field.name}"
        for inner in _dataclasses_in(field.type):
            if inner.__name__ not in lakegate.__all__:
                yield from _members(inner.__name__, inner)
    for member, value in vars(kind).items():
        if member in ("__iter__", "__enter__"):
            yield f"protocol {name}.{member}"
        elif not member.startswith("_") and (inspect.isfunction(value) or isinstance(value, property)):
            yield f"python {name}.{member}"
            if inspect.isfunction(value):
                yield from _parameters(f"{name}.{member}", value)


def _dataclasses_in(annotation):
    if dataclasses.is_dataclass(annotation):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _dataclasses_in(argument)


def _parameters(name, function):
    parameters = [
        parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"
    ]
    for position, parameter in enumerate(parameters):
        place = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else f"argument {position}"
        default = "required" if parameter.default is parameter.empty else f"= {parameter.default!r}"
        yield f"python {name} {place} {parameter.name} {default}"


def commands():
    app = build_app()
    functions = {command.name: command.callback for command in app.registered_commands}
    for name, command in typer.main.get_command(app).commands.items():
        yield f"command {name}"
        parameters = inspect.signature(functions[name]).parameters
        for option in command.params:
            kind, *_ = typing.get_args(parameters[option.name].annotation)
            choices = typing.get_args(kind) if typing.get_origin(kind) is typing.Literal else ()
            for spelling in option.opts:
                yield f"command {name} {spelling}{' required' * option.required}"
                yield from (f"command {name} {spelling} {choice}" for choice in choices)


def program():
    """What is common to the commands, and the JSON of those that the Python API lacks."""
    for option in typer.main.get_command(build_app()).params:
        yield from (f"option {spelling}" for spelling in option.opts)
    for file in Path(lakegate.__file__).parent.rglob("*.py"):
        yield from (f"variable {name}" for name in re.findall(r'"(LAKEGATE_\w+)"', file.read_text()))
    for result in (Started, DraftedFeed, Tested):
        yield from _members(result.__name__, result)


def built_in_names():
    yield from (f"column {name}" for name in RESERVED_COLUMNS)
    yield from (f"metric {name}" for name in DELIVERY_METRICS + COLUMN_METRICS)


def config_keys():
    for root in (Settings, ModelOptions, _TestFile):
        schema = root.model_json_schema()
        for owner, definition in {root.__name__: schema, **schema["$defs"]}.items():
            for key, rule in definition.get("properties", {}).items():
                yield f"config {owner}.{key}"
                if "default" in rule:
                    yield f"config {owner}.{key} = {rule['default']!r}"
                for branch in rule.get("anyOf", [rule]):
                    yield from (f"config {owner}.{key} {choice}" for choice in branch.get("enum", ()))


def meta_columns():
    return (
        f"sql {table}.{name} {kind}"
        for table, columns in META_TABLES.items()
        for name, kind in columns.items()
    )


def routes():
    app = create_app(
        lakegate.open(Path(demo.__file__).with_name("project")), Access("127.0.0.1", (), None, False)
    )
    for rule in app.url_map.iter_rules():
        yield from (f"route {rule.rule} {method}" for method in rule.methods - {"HEAD", "OPTIONS"})


def surface():
    return {
        *python_api(),
        *commands(),
        *program(),
        *built_in_names(),
        *config_keys(),
        *meta_columns(),
        *routes(),
    }


if __name__ == "__main__":
    recorded = set(RECORD.read_text().splitlines()) if RECORD.exists() else set()
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded | surface())))
