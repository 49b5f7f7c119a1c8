import json
from pathlib import Path

import meters
import pytest
from integration_parts import needs, recipe, shell
from projects import SHARED_DATA, cli, needs_shared_data
from ruamel.yaml import YAML

from lakegate.odcs import import_contract
from lakegate.project import load_project

HEAD = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "a", "version": "1", "status": "active"}


def start(project, *properties, others=(), top=None, **entity):
    """Import a contract whose first object is `items`, and return what it does not enforce."""
    schema = [{"name": "items", "properties": list(properties), **entity}, *others]
    text, left = import_contract(project.write("c.yaml", json.dumps(HEAD | {"schema": schema} | (top or {}))))
    project.write("lakegate.yaml", text.replace("    files:", "    max_quarantine: 100%\n    files:"))
    return left


def deliver(project, values, feed="items"):
    return project.lake.ingest(
        feed, [{"n": index, "v": value} for index, value in enumerate(values)]
    ).deliveries[0]


def assert_valid(path):
    import jsonschema

    schema = json.loads(
        (SHARED_DATA / "odcs/schema/odcs-json-schema-v3.1.0.json").read_text(encoding="utf-8")
    )
    jsonschema.validators.validator_for(schema)(schema).validate(YAML(typ="safe").load(path))


@pytest.mark.parametrize(
    ("kind", "options", "good", "bad"),
    [
        (
            "string",
            {"minLength": 2, "maxLength": 3, "pattern": "^A"},
            ["Ab", "Abc", None],
            ["A", "Abcd", "bA"],
        ),
        ("integer", {"minimum": 0, "exclusiveMaximum": 9, "multipleOf": 3}, [0, 6], [-3, 9, 4]),
        ("number", {"minimum": 1, "exclusiveMinimum": True, "multipleOf": 0.1}, [1.3], [1, 1.25]),
        ("integer", {"format": "u8"}, [255], [256, -1]),
        ("date", {"format": "dd.MM.yyyy", "maximum": "2026-12-31"}, ["31.12.2026"], ["01.01.2027"]),
        ("time", {"minimum": "08:00:00"}, ["09:30:00"], ["07:00:00", "soon"]),
        ("array", {"maxItems": 2, "uniqueItems": True}, [[1, 2]], [[1, 1], [1, 2, 3]]),
        ("object", {"required": ["a"]}, [{"a": 1}], [{"b": 1}]),
    ],
)
def test_type_options_turn_records_away(project, kind, options, good, bad):
    assert not start(project, {"name": "v", "logicalType": kind, "logicalTypeOptions": options})
    deliver(project, good + bad)
    assert project.rows("select n::int from refined.items order by 1") == [
        (index,) for index in range(len(good))
    ]


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        ({"metric": "nullValues", "mustBeLessThan": 50, "unit": "percent"}, ["a", "b", None], ["a", None]),
        ({"metric": "missingValues", "arguments": {"missingValues": [None, "?"]}, "mustBe": 0}, ["a"], ["?"]),
        ({"metric": "invalidValues", "arguments": {"validValues": ["a"]}, "mustBeLessThan": 2}, "ab", "bc"),
        ({"rule": "duplicateCount", "mustBeBetween": [0, 2]}, "aa", "aaa"),
        ({"type": "sql", "query": "select count(${property}) from {object};", "mustNotBe": 2}, "a", "ab"),
        ({"type": "sql", "query": "select count(*) from items where v = 'x'", "mustBe": 0}, "a", "x"),
    ],
)
def test_quality_rules_hold_a_delivery(project, rule, good, bad):
    assert not start(project, {"name": "v", "logicalType": "string", "quality": [rule]})
    assert [deliver(project, rows).state for rows in (good, bad)] == ["published", "held"]


def test_what_cannot_be_enforced_is_listed_and_the_rest_loads(project, tmp_path):
    queries = [
        f"select count(*) from '{tmp_path}/x.csv'",
        "select random()",
        "select count(*) from a.b",
        "drop it",
    ]
    rules = [
        {"type": "sql", "name": f"q{index}", "query": query, "mustBe": 0}
        for index, query in enumerate(queries)
    ]
    rules += [{"type": "text", "name": "kind"}, {"metric": "rowCount", "name": "odd", "mustBe": "1 or true"}]
    left = start(
        project,
        {"name": "v", "logicalType": "string", "logicalTypeOptions": {"pattern": "(?=a)", "format": "email"}},
        {"name": "w", "logicalType": "integer", "logicalTypeOptions": {"minimum": "low\nfeeds: 1"}},
        {"name": "_file"},
        quality=rules,
    )
    words = ["_file", "(?=a)", "email", "low", "q0", "q1", "q2", "q3", "kind", "odd"]
    assert len(left) == len(words) and all(word in note for word, note in zip(words, left, strict=True))
    assert project.lake.ingest("items", [{"v": "a", "w": 1}]).published


def test_a_contract_cannot_read_the_environment_or_choose_files(project, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    custom_properties = [{"property": "lakegate", "value": {"files": "/somewhere/*"}}]
    start(project, {"name": "v"}, description="${SECRET} and $${SECRET}", customProperties=custom_properties)
    feed = load_project(project.root).feeds["items"]
    assert (feed.description, feed.files) == ("${SECRET} and $${SECRET}", ("inbox/items/*",))


def test_names_relationships_and_frequency(project):
    left = start(
        project,
        {"name": "kind", "physicalName": "v", "relationships": [{"to": "schema/k/properties/code"}]},
        others=[{"id": "k", "name": "2 kinds", "properties": [{"name": "code", "physicalName": "v"}]}],
        top={"slaProperties": [{"property": "frequency", "value": 2, "unit": "d", "element": "items.v"}]},
    )
    assert not left and load_project(project.root).feeds["items"].expect_every.days == 2
    deliver(project, "a", "feed_2_kinds")
    assert [deliver(project, key).state for key in "ab"] == ["published", "held"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [", "not valid YAML"),
        ("- a", "not an Open Data Contract"),
        (json.dumps(HEAD | {"apiVersion": "v2.2.2"}), "version 3"),
        (json.dumps(HEAD | {"schema": [{"properties": []}]}), "`name` is missing"),
        (json.dumps(HEAD | {"schema": [{"name": "a", "properties": [{"name": "b"}] * 2}]}), "two properties"),
        (
            json.dumps(HEAD | {"schema": [{"name": "a", "properties": [{"name": "b", "logicalType": "x"}]}]}),
            "logicalType",
        ),
    ],
)
def test_an_invalid_contract_gives_its_cause_and_writes_nothing(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    output = cli("-C", tmp_path, "init", tmp_path / "c.yaml")
    assert output.code == 2 and "c.yaml:1" in output.err and cause in output.err
    assert [path.name for path in tmp_path.iterdir()] == ["c.yaml"]


def rich_project(project):
    columns = meters.COLUMNS | {
        "price": {
            "type": "decimal(9,2)",
            "min": "0.50",
            "max": 99,
            "aliases": ["cost"],
            "on_invalid": "blank",
        },
        "code": {"pattern": "a|b", "map": {"old": "a", "?": None}, "description": "Kind: one letter"},
        "seen": {"type": "timestamptz", "formats": ["%d/%m/%Y %H:%M"], "min": "2020-01-01"},
        "extra": "json",
        "word": {
            "values": ["no", "on", "1:30", "null", "2026-03-01", "1_0", "=", "a\x85b"],
            "pattern": r"\S+",
        },
        "level": {"type": "int", "values": [1, "007"]},
        "rate": {"type": "decimal(38,20)", "values": ["0.00000010"], "max": "1.00000000000000000001"},
        "is_on": {"type": "bool", "values": ["yes"], "pattern": "(?i)yes"},
    }
    checks = [
        {"complete": "region", "per": "period"},
        {"drift": "count(*)", "within": "150%", "on_fail": "warn"},
        {"expect": "twice >= 0", "tolerance": "1%"},
        {"references": {"subscriber": "refined.readings.subscriber"}, "on_fail": "warn"},
    ]
    options = {"mode": "merge", "sequence": "month", "expect_every": "36 hours", "max_quarantine": "100%"}
    options["read"] = {"timezone": "Europe/Oslo"}
    meters.define(project, columns=columns, derive={"twice": "index * 2"}, checks=checks, **options)


def test_a_feed_survives_the_round_trip(project, tmp_path):
    rich_project(project)
    location = project.cli("export", "odcs", "refined.readings", "--json").json["location"]
    text, left = import_contract(location)
    assert not left
    (tmp_path / "lakegate.yaml").write_text(text)
    before, after = (load_project(root).feeds["readings"] for root in (project.root, tmp_path))
    assert after.named_checks == before.named_checks
    settled = {"files", "settle", "learn", "checks", "columns"}
    assert after.model_dump(exclude=settled) == before.model_dump(exclude=settled)
    for name, column in before.columns.items():
        assert after.columns[name].model_dump(exclude={"required"}) == column.model_dump(exclude={"required"})
        assert after.is_required(name) == before.is_required(name)
    for version in ((1, 1), (1, 2)):
        reader = YAML(typ="safe", pure=True)
        reader.version = version
        properties = {own["name"]: own for own in reader.load(Path(location))["schema"][0]["properties"]}
        assert [
            properties[name]["quality"][0]["arguments"]["validValues"]
            for name in ("word", "level", "rate", "is_on")
        ] == [list(before.columns["word"].values), [1, 7], [1e-7], [True]]
    assert properties["seen"]["logicalTypeOptions"]["defaultTimezone"] == "Europe/Oslo"
    assert "logicalType" not in properties["extra"]


def test_to_replaces_only_an_earlier_export(project):
    for name, code in (("out.yaml", 0), ("out.yaml", 0), ("lakegate.yaml", 2), (".", 2)):
        project.cli("export", "odcs", "--to", project.root / name, code=code)


@needs_shared_data
@needs("jsonschema")
def test_an_export_is_valid(project):
    rich_project(project)
    project.model("serving.odd", "select [1] a, {'b': 1} b, time '01:00:00' c, 'x'::blob d, 1::utinyint e")
    project.cli("export", "odcs", "--to", project.root / "out.yaml")
    assert_valid(project.root / "out.yaml")


@pytest.mark.slow
@needs_shared_data
@needs("jsonschema")
def test_every_published_example_imports_runs_and_exports(tmp_path):
    examples = sorted((SHARED_DATA / "odcs/examples").rglob("*.yaml"))
    assert len(examples) == 18
    for example in examples:
        root = tmp_path / example.stem
        root.mkdir()
        for command in (["init", example], ["run"], ["export", "odcs", "--to", root / "out.yaml"]):
            output = cli("-C", root, *command)
            assert output.code == 0, f"{example.name}: {output.text}"
        assert_valid(root / "out.yaml")


@pytest.mark.slow
def test_the_recipe(tmp_path):
    (tmp_path / "contract.yaml").write_text(*recipe("integrations.md", "Data contracts", "yaml"))
    done = shell(*recipe("integrations.md", "Data contracts", "sh"), tmp_path)
    assert done.returncode == 0 and "retention" in done.stderr
    assert "minimum: 0" in (tmp_path / "ours.odcs.yaml").read_text()
