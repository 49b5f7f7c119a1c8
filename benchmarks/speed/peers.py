"""A year of meter readings through Lakegate and through three other pipelines."""

import subprocess
import sys
from pathlib import Path

import duckdb
from meter_project import MONTHS, offer, write_project, write_readings
from timing import Figure, fresh, lakegate, median, ratio, run, size

import lakegate as api

PEERS = Path(__file__).resolve().parents[3] / "shared" / "peers"
SUBSCRIBERS = 500_000
TOOLS = ("lakegate", "duckdb-script", "sqlmesh", "dlt-dbt")


def measure(work, repeats):
    if not PEERS.is_dir():
        sys.exit(f"The pipelines to compare with are not in {PEERS}.")
    files = write_readings(work / "year", SUBSCRIBERS, MONTHS)
    costs = {}
    for _ in range(repeats):
        answers = {}
        for tool in TOOLS:
            home, go = _prepare(work, tool, files)
            costs.setdefault((tool, "year"), []).append(go())
            costs.setdefault((tool, "idle"), []).append(go())
            answers[tool] = _answer(tool, home)
            if tool == "lakegate":
                stored = size(home / "lake") / size(files)
                july = ["readings/readings_2026-07.csv", "--replace-with", files / "readings_2026-07.csv"]
                costs.setdefault((tool, "recall"), []).append(
                    lakegate(home, "recall", *july, "--reason", "test")
                )
        for tool in ("lakegate", "sqlmesh"):
            inbox = offer(files, fresh(work / "inbox"), MONTHS[:-1])
            home, go = _prepare(work, tool, inbox)
            go()
            offer(files, inbox, MONTHS[-1:])
            costs.setdefault((tool, "month"), []).append(go())
            answers[f"{tool}, month by month"] = _answer(tool, home)
        if len({tuple(answer) for answer in answers.values()}) != 1:
            sys.exit(f"The pipelines disagree: {answers}")

    def against(case, label, tool, theirs=None):
        ours = median(costs["lakegate", case]).seconds
        return ratio(label, ours, median(costs[tool, theirs or case]).seconds)

    peak = median(costs["lakegate", "year"]).peak_mb
    return [
        against("year", "12 months of 500,000 rows / DuckDB script", "duckdb-script"),
        against("year", "the same / SQLMesh", "sqlmesh"),
        against("year", "the same / dlt + dbt", "dlt-dbt"),
        Figure("its peak memory", f"{peak:,.0f} MB"),
        Figure("bytes stored per byte received", f"{stored:.2f}"),
        against("month", "one more month / SQLMesh", "sqlmesh"),
        against("idle", "nothing new / SQLMesh", "sqlmesh"),
        against("recall", "recall and replace a month / full build", "lakegate", "year"),
    ]


def _prepare(work, tool, inbox):
    home = fresh(work / tool)
    if tool == "lakegate":
        write_project(home, inbox)
        return home, lambda: lakegate(home, "run")
    environment = {"VENV": str(_venv(work, tool))}
    return home, lambda: run("bash", PEERS / tool / "run.sh", home, inbox, env=environment)


def _venv(work, tool):
    venv = work / "venvs" / tool
    if not (venv / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        requirements = PEERS / tool / "requirements.txt"
        subprocess.run([venv / "bin/python", "-m", "pip", "install", "-q", "-r", requirements], check=True)
        (venv / "ready").touch()
    return venv


def _answer(tool, home):
    """The mean consumption of each region."""
    if tool == "lakegate":
        rows = api.open(home).sql("from serving.region_mean").fetchall()
    elif tool == "duckdb-script":
        rows = duckdb.sql(f"FROM '{home}/serving.parquet'").fetchall()
    else:
        with duckdb.connect(next(home.glob("*.duckdb")), read_only=True) as database:
            named = "SELECT table_schema FROM information_schema.tables WHERE table_name = 'serving'"
            rows = database.sql(f"FROM lake.{database.sql(named).fetchall()[0][0]}.serving").fetchall()
    return sorted((region, round(float(mean), 2)) for region, mean in rows)
