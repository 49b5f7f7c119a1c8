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


def test_without_the_sftp_extra_only_that_inbox_stops(project, closed_port, monkeypatch):
    monkeypatch.setitem(sys.modules, "asyncssh", None)
    project.define(items={}, remote={"files": f"sftp://us@127.0.0.1:{closed_port}/out/*.csv"})
    project.drop("items", "a.csv", "id\n1\n")
    assert 'pip install "asyncssh[bcrypt]>=' in " ".join(project.cli("run", code=3).text.split())
    assert project.files("published") == ["a.csv"]


def test_without_gnupg_a_file_is_held_and_the_program_named(project, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    project.define(items={"pgp": {"key_file": "ours.asc"}})
    [held] = project.send("items", "a.csv.gpg", b"\x84\x5e\x03").held
    assert "apt-get install gnupg" in held.reason
