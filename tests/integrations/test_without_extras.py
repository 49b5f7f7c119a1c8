import subprocess
import sys

import pytest

SCRIPT = """
import sys
sys.modules.update(dict.fromkeys("dlt deltalake pyiceberg openlineage sqlglot apprise requests".split()))
import lakegate
from lakegate.cli import main
for arguments in (["run"], ["export", "odcs"], ["export", "duckdb"], ["test"]):
    try:
        main(arguments)
    except SystemExit as stop:
        print("exit", stop.code)
try:
    lakegate.dlt_destination()
except lakegate.UsageError as error:
    print(error, file=sys.stderr)
"""


@pytest.mark.slow
def test_the_core_runs_and_each_missing_extra_is_named(project, receiver, closed_port):
    notify = [f"json://127.0.0.1:{closed_port}", receiver.url]
    settings = {"exports": ["delta", "iceberg"], "notify": notify, "openlineage": {"file": "events"}}
    project.define(settings, items={"checks": [{"expect": "count(*) < 2"}]})
    project.drop("items", "a.csv", "id\n1\n")
    project.drop("items", "b.csv", "id\n1\n2\n")
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=project.root, capture_output=True, text=True)
    assert [line for line in done.stdout.splitlines() if line.startswith("exit")] == [
        "exit 3",
        *["exit 0"] * 3,
    ]
    assert all(
        f"`{extra}` extra" in done.stderr for extra in ("dlt", "delta", "iceberg", "openlineage", "notify")
    )
    assert len(receiver.bodies) == 1
