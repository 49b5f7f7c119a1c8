"""A lake stored by a release opens whole in every later one."""

import json
import shutil
from pathlib import Path

import meters
import pytest
from projects import Project
from release.old_lake import contents

from lakegate.catalog.migrations import newest_format

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("version", range(1, newest_format() + 1))
def test_a_stored_lake_opens_whole_and_goes_on(tmp_path, version):
    project = Project(tmp_path)
    shutil.unpack_archive(Path(__file__).with_name(f"format-{version}.zip"), tmp_path)
    assert contents(project) == json.loads((tmp_path / "expected.json").read_text())
    assert [unit.ref for unit in project.lake.status().dirty] == ["charts/chart.png"]
    assert project.lake.verify(rebuild=True).ok

    result = meters.deliver(project, [4])
    assert project.files("held") == []
    # Its fingerprints still hold, so nothing but the new month is built.
    assert {partition for table in result.tables for partition in table.built} == {"2026-04", None}
    assert not any(table.table.endswith(("latest", "merged", "history")) for table in result.tables)
    project.lake.recall("history/2026-03-02.csv", reason="wrong export")
    assert project.rows("select v from refined.history where k = 'p' order by _valid_from") == [(1,), (3,)]


def test_a_stored_set_is_completed_and_recalled(tmp_path):
    project = Project(tmp_path)
    shutil.unpack_archive(Path(__file__).with_name("format-2.zip"), tmp_path)
    assert len(project.send("lines", "south/1.csv", "k\nq\n").published) == 2
    project.lake.recall("lines/north/1.csv", reason="a test export")
    assert project.rows("from refined.orders union all from refined.lines order by k") == [
        ("p", "south"),
        ("q", "south"),
    ]


def test_a_stored_erasure_still_filters_and_a_stored_branch_still_reads(tmp_path):
    project = Project(tmp_path)
    shutil.unpack_archive(Path(__file__).with_name("format-3.zip"), tmp_path)
    assert (
        project.cli("sql", "from serving.trial", "--branch", "trial", "--format", "csv").out.split()[1] == "1"
    )
    project.send("people", "2.csv", "email\nleaver\nother\n")
    assert project.rows("from refined.people order by email") == [("other",), ("stayer",)]
