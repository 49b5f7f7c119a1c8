"""A program written against a release keeps working, and the docs cover all that it may use."""

import copy
import dataclasses
import json
import pickle
import re
from pathlib import Path

import jsonschema
import pydantic
from projects import cli
from release import surface
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
RECORDED = set(surface.RECORD.read_text().splitlines())


def test_nothing_that_was_released_is_removed_or_changed():
    present = surface.surface()
    once_required = {f"{line} required" for line in present if line.startswith("command ")}
    assert sorted(RECORDED - present - once_required) == []


def test_every_addition_is_recorded():
    assert sorted(surface.surface() - RECORDED) == [], "run tests/release/surface.py to record these for good"


def test_results_hold_plain_text(project):
    def texts(value):
        if isinstance(value, dict | tuple):
            for item in value.items() if isinstance(value, dict) else value:
                yield from texts(item)
        elif isinstance(value, str):
            yield value

    project.define(items={"columns": {"n": {"type": "int", "aliases": ["number"]}}})
    result = project.send("items", "1.csv", "number\n1\nmany\n")
    [held] = result.held
    assert held.reason and held.repairs and held.quarantine_reasons
    for value in (result, held, held.checks[0], *project.lake.log()):
        assert set(map(type, texts(dataclasses.asdict(value)))) == {str}
        assert list(vars(value)) == [field.name for field in dataclasses.fields(value)]
        assert pickle.loads(pickle.dumps(value)) == copy.deepcopy(value) == value
        assert pydantic.TypeAdapter(type(value)).dump_json(value)


def test_the_reference_names_every_command_flag_key_method_and_column():
    reference = (ROOT / "docs/reference.md").read_text()
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    missing = []
    for kind, name, *rest in map(str.split, surface.surface()):
        owner, _, word = name.rpartition(".")
        if kind == "protocol":
            continue
        if kind == "command":
            row = next((line for line in reference.splitlines() if re.match(rf"\| `{name}[` ]", line)), "")
            is_own_flag = rest and rest[0].startswith("--") and rest[0] not in ("--json", "--branch")
            missing += [] if row and (not is_own_flag or f"`{rest[0]}`" in row) else [f"{name} {rest[:1]}"]
        elif kind == "sql" or owner in (
            "Lake",
            "Rows",
            "Settings",
            "Feed",
            "Column",
            "Check",
            "ModelOptions",
        ):
            missing += [] if f"`{word}`" in reference else [name]
        elif kind in ("option", "variable", "column", "metric"):
            missing += [] if f"`{name}" in manual else [name]
        elif kind == "config" or (kind == "python" and not owner):
            missing += [] if re.search(rf"\b{word}\b", manual) else [name]
    assert sorted(set(missing)) == []


def test_each_guarantee_names_tests_that_exist():
    named = re.findall(r"`(tests/[\w/]+\.py)(?:::(\w+))?`", (ROOT / "docs/guarantees.md").read_text())
    assert len(named) >= 7
    missing = [
        (file, test) for file, test in named if f"def {test or 'test'}" not in (ROOT / file).read_text()
    ]
    assert missing == []


def test_the_json_schema_accepts_our_projects_and_refuses_a_typo():
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema").out))
    for path in [ROOT / "src/lakegate/demo/project/lakegate.yaml", *ROOT.glob("examples/*/lakegate.yaml")]:
        validator.validate(YAML(typ="safe", pure=True).load(path))
    assert (
        "spelling" in validator.schema["$defs"]["ReadOptions"]["properties"]["nulls"]["description"].lower()
    )
    assert not validator.is_valid({"feeds": {"items": {"partiton_by": "id"}}})
