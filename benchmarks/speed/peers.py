"""A year of meter readings through Lakegate and through other pipelines."""

import sys

from meter_project import MONTHS, offer, write_project, write_readings
from peer_tools import run_peer, served_by_peer
from timing import Figure, floor, fresh, lakegate, median, ratio, size

import lakegate as api

SUBSCRIBERS = 500_000


def measure_year(work, repeats):
    ours, script, sqlmesh, least = _years(work, repeats, "duckdb-script", "sqlmesh", "floor")
    home, files = work / "lakegate", work / "year"
    stored = size(home / "lake") / size(files)
    july = ["readings/readings_2026-07.csv", "--replace-with", files / "readings_2026-07.csv"]
    recall = lakegate(home, "recall", *july, "--reason", "test")
    return [
        ratio("12 months of 500,000 rows / DuckDB script", ours.seconds, script.seconds),
        ratio("the same in CPU seconds", ours.cpu_seconds, script.cpu_seconds),
        ratio("12 months / SQLMesh", ours.seconds, sqlmesh.seconds),
        ratio("the floor / DuckDB script", least.seconds, script.seconds),
        ratio("the floor / SQLMesh", least.seconds, sqlmesh.seconds),
        Figure("its peak memory", f"{ours.peak_mb:,.0f} MB"),
        Figure("bytes stored per byte received", f"{stored:.2f}"),
        ratio("recall and replace a month (one run) / 12 months", recall.seconds, ours.seconds),
    ]


def measure_dlt_and_dbt(work, repeats):
    ours, theirs = _years(work, repeats, "dlt-dbt")
    return [ratio("12 months / dlt + dbt", ours.seconds, theirs.seconds)]


def measure_month(work, repeats):
    files, tools = write_readings(work / "year", SUBSCRIBERS, MONTHS), ["lakegate", "sqlmesh", "floor"]
    month, idle = ({tool: [] for tool in tools} for _ in range(2))
    for turn in range(repeats):
        inbox = offer(files, fresh(work / "inbox"), MONTHS[:-1])
        for tool in tools:
            _first_run(work, tool, inbox)
        offer(files, inbox, MONTHS[-1:])
        for costs in (month, idle):
            for tool in _in_turn(tools, turn):
                costs[tool].append(_run(work, tool, inbox))
        _require_agreement(work, tools)
    return [
        ratio(f"{subject} / SQLMesh", median(costs[tool]).seconds, median(costs["sqlmesh"]).seconds)
        for case, costs in (("one more month", month), ("nothing new", idle))
        for subject, tool in ((case, "lakegate"), ("its floor", "floor"))
    ]


def _years(work, repeats, *peers):
    """The cost of the whole year to Lakegate, and to each of these."""
    files, tools = write_readings(work / "year", SUBSCRIBERS, MONTHS), ["lakegate", *peers]
    costs = {tool: [] for tool in tools}
    for turn in range(repeats):
        for tool in _in_turn(tools, turn):
            costs[tool].append(_first_run(work, tool, files))
        _require_agreement(work, tools)
    return [median(costs[tool]) for tool in tools]


def _in_turn(tools, turn):
    """No tool is always the first, which finds the machine rested."""
    first = turn % len(tools)
    return tools[first:] + tools[:first]


def _first_run(work, tool, inbox):
    home = fresh(work / tool)
    if tool == "lakegate":
        write_project(home, inbox)
    return _run(work, tool, inbox)


def _run(work, tool, inbox):
    if tool == "floor":
        return floor("meters", inbox, work / tool)
    return lakegate(work / tool, "run") if tool == "lakegate" else run_peer(work, tool, work / tool, inbox)


def _require_agreement(work, tools):
    answers = {tool: _served(tool, work / tool) for tool in tools if tool != "floor"}
    if len(set(answers.values())) != 1:
        sys.exit(f"The pipelines disagree: {answers}")


def _served(tool, home):
    if tool == "lakegate":
        rows = api.open(home).sql("from serving.region_mean").fetchall()
    else:
        rows = served_by_peer(tool, home)
    return tuple(sorted((region, round(float(mean), 2)) for region, mean in rows))
