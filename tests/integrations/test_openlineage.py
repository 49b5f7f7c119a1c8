import json
from collections import Counter

import meters
import pytest
from integration_parts import add_settings, needs, recipe
from openlineage_spec import require_valid

pytestmark = needs("openlineage", "sqlglot")


def ended(events, job, state="COMPLETE"):
    return [event for event in events if (event["job"]["name"], event["eventType"]) == (job, state)]


def origins(event):
    fields = event["outputs"][0]["facets"]["columnLineage"]["fields"]
    return {
        column: {f"{source['name']}.{source['field']}" for source in lineage["inputFields"]}
        for column, lineage in fields.items()
    }


def verdicts(event):
    facets = (dataset["inputFacets"]["dataQualityAssertions"] for dataset in event["inputs"])
    return {check["assertion"]: check["success"] for facet in facets for check in facet["assertions"]}


def written(project):
    return [json.loads(line) for line in (project.root / "lineage.jsonl").read_text().splitlines()]


def test_events_carry_schemas_column_lineage_and_checks(project):
    meters.define(project, derive={"code": "subscriber || region"})
    add_settings(project, recipe("integrations.md", "Lineage events", "yaml")[0])
    meters.deliver(project, [1, 2])
    meters.deliver(project, [3], extra=-50)
    project.lake.run()
    events = written(project)
    [built], [fed] = ended(events, "refined.consumption"), ended(events, "refined.readings")
    output = built["outputs"][0]
    assert [dataset["name"] for dataset in built["inputs"]] == ["refined.readings"]
    assert output["facets"]["schema"]["fields"][-1].items() >= {"name": "m3", "type": "BIGINT"}.items()
    assert output["outputFacets"]["outputStatistics"]["rowCount"] == 4
    assert origins(built)["region"] == {"refined.readings.region"}
    assert "refined.readings.index" in origins(built)["m3"]
    assert origins(fed)["code"] == {"raw.readings.subscriber", "raw.readings.region"}
    assert verdicts(*ended(events, "refined.consumption.checks")) == {"negative": True}
    [held] = ended(events, "refined.readings.checks", "FAIL")
    assert verdicts(held)["negative"] is False
    assert "readings/2026-03.csv" in held["run"]["facets"]["errorMessage"]["message"]
    runs = Counter((event["run"]["runId"], event["eventType"] == "START") for event in events)
    assert set(runs.values()) == {1} and all((id, not starts) in runs for id, starts in runs)


def test_stars_odd_names_and_untraceable_models(project):
    project.define(
        {"openlineage": {"file": "lineage.jsonl"}}, Items={"columns": {"Unit.Price": "int", "k": "text"}}
    )
    project.model(
        "serving.star", 'with a as (from refined.items) select *, "unit.price" * 2 as "Twice it" from a'
    )
    project.model("serving.turned", 'pivot refined.items on k using sum("Unit.Price")')
    project.send("Items", "a.csv", "Unit.Price,k\n1,a\n")
    events = written(project)
    price = {"refined.Items.Unit.Price"}
    assert origins(*ended(events, "serving.star")) == {
        "Unit.Price": price,
        "k": {"refined.Items.k"},
        "Twice it": price,
    }
    assert ended(events, "serving.turned")


def test_a_server_that_fails_gets_each_event_once_in_the_end(project, receiver, monkeypatch):
    project.define(items={"columns": {"id": "int"}})
    add_settings(project, recipe("integrations.md", "Lineage events", "yaml")[1])
    monkeypatch.setenv("LINEAGE_URL", receiver.url)
    monkeypatch.setenv("LINEAGE_KEY", "t0ps3cret")
    receiver.statuses = [200, 503]
    project.drop("items", "a.csv", "id\n1\n")
    assert "HTTP 503" in project.cli("run").err
    project.lake.recall("items/a.csv", reason="wrong")
    project.lake.run()
    table_events = [
        event
        for event in receiver.bodies
        if event["job"] == {"namespace": "metering", "name": "refined.items", "facets": {}}
    ]
    assert [event["eventType"] for event in table_events] == ["START", "COMPLETE"] * 2
    path, headers = receiver.requests[0]
    assert (path, headers["Authorization"]) == ("/api/v1/lineage", "Bearer t0ps3cret")


@pytest.mark.parametrize("status", [301, 302, 303, 307])
def test_a_redirect_to_a_login_page_loses_no_event(project, receiver, status):
    project.define({"openlineage": {"url": receiver.url}}, items={})
    receiver.statuses = [status]
    project.send("items", "a.csv", "id\n1\n")
    assert f"HTTP {status}, a redirect" in project.cli("status", code=3).out
    project.lake.run()
    assert [event["eventType"] for event in receiver.bodies[:2]] == ["START", "COMPLETE"]
    project.cli("status")


def test_every_kind_of_event_follows_the_spec(project):
    meters.define(project, {"openlineage": {"file": "lineage.jsonl"}})
    project.model("serving.nested", "select {'a': [1]} as s")
    meters.deliver(project, [1, 2])
    meters.deliver(project, [3], extra=-50)
    project.lake.recall("readings/2026-02.csv", reason="wrong")
    events = written(project)
    assert {event["eventType"] for event in events} == {"START", "COMPLETE", "FAIL"}
    for event in events:
        require_valid(event)
    del ended(events, "refined.readings")[0]["outputs"][0]["facets"]["schema"]["fields"][0]["name"]
    with pytest.raises(AssertionError, match="name"):
        require_valid(ended(events, "refined.readings")[0])


def test_an_unreachable_server_gives_its_cause(project, closed_port):
    project.define({"openlineage": {"url": f"http://127.0.0.1:{closed_port}/t0ps3cret"}}, items={})
    project.drop("items", "a.csv", "id\n1\n")
    said = project.cli("run").err
    assert "refused" in said and "t0ps3cret" not in said and project.files("published") == ["a.csv"]


@pytest.mark.parametrize("given", [{"namespace": "a"}, {"file": "a", "url": "https://example.org"}])
def test_it_needs_exactly_one_place(project, given):
    project.define({"openlineage": given})
    assert "exactly one of" in project.cli("run", code=2).err
