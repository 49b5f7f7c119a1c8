"""Running the meter job with the other tools, each in an environment of its own."""

import subprocess
import sys
from pathlib import Path

import duckdb
from timing import Cost, run

PEERS = Path(__file__).resolve().parents[1] / "peers"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true",
}
COMMANDS = {
    "duckdb-script": [("python", PEERS / "duckdb-script/pipeline.py")],
    "sqlmesh": [("python", PEERS / "sqlmesh/drive.py")],
    "dlt-dbt": [
        ("python", PEERS / "dlt-dbt/load.py"),
        ("dbt", "build", "--no-use-colors", "--no-version-check"),
    ],
}


def run_peer(work, tool, home, inbox):
    """Take in the inbox's new files. All that the tool writes goes to `home`."""
    programs = environment(work, tool) / "bin"
    folders = {
        "WORK": home,
        "CSV": inbox,
        "SQLMESH_HOME": home / "home",
        "DLT_DATA_DIR": home / "dlt",
        "DBT_TARGET_PATH": home / "target",
        "DBT_LOG_PATH": home / "logs",
        "DBT_PROJECT_DIR": PEERS / tool,
        "DBT_PROFILES_DIR": PEERS / tool,
    }
    variables = NO_TELEMETRY | {name: str(folder) for name, folder in folders.items()}
    costs = [run(programs / program, *rest, env=variables, cwd=home) for program, *rest in COMMANDS[tool]]
    return Cost(
        sum(cost.seconds for cost in costs),
        max(cost.peak_mb for cost in costs),
        sum(cost.cpu_seconds for cost in costs),
    )


def served_by_peer(tool, home):
    """The mean consumption of each region."""
    if tool == "duckdb-script":
        return duckdb.sql(f"FROM '{home}/serving.parquet'").fetchall()
    with duckdb.connect(home / "lake.duckdb", read_only=True) as database:
        named = "SELECT table_schema FROM information_schema.tables WHERE table_name = 'serving'"
        return database.sql(f"FROM lake.{database.sql(named).fetchall()[0][0]}.serving").fetchall()


def environment(work, tool):
    venv = work / "venvs" / tool
    if not (venv / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        requirements = PEERS / tool / "requirements.txt"
        subprocess.run([venv / "bin/python", "-m", "pip", "install", "-q", "-r", requirements], check=True)
        (venv / "ready").touch()
    return venv
