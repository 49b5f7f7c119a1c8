"""A SQLite lake, as a user who may only read it."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from projects import Project, without_write_access

pytestmark = pytest.mark.skipif(os.name == "nt", reason="a folder's mode does not stop a write on Windows")


@pytest.fixture
def project():
    with tempfile.TemporaryDirectory() as folder:  # Another user cannot enter pytest's own.
        project = Project(Path(folder) / "a lake?#%20")
        project.define(sales={"columns": {"n": "int"}})
        project.send("sales", "1.csv", "n\n1\n2\n")
        project.rows("from refined.sales")  # Loads the modules, which another user may be unable to read.
        project.cli("status")
        yield project


def test_a_reader_queries_and_cannot_write(project):
    project.drop("sales", "2.csv", "n\n4\n")
    with without_write_access(project.root.parent):
        assert project.one("select sum(n) from refined.sales") == 3
        project.cli("status")
        assert "Nothing is lost" in project.cli("run", code=1).err
    project.lake.run()
    with without_write_access(project.root.parent):
        assert project.one("select sum(n) from refined.sales") == 7


def test_a_reader_of_a_copy_without_the_log_files_is_told_the_cure(project):
    copy = project.root.with_name("copy")
    shutil.copytree(project.root, copy, ignore=shutil.ignore_patterns("*-wal", "*-shm"))
    project.root = copy
    with without_write_access(copy.parent):
        assert "`lakegate status` leaves" in " ".join(project.cli("status", code=1).err.split())
    project.cli("status")
    with without_write_access(copy.parent):
        assert "1.csv" in project.cli("sql", "select file from meta.deliveries").out
