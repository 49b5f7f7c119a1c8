"""Making folders for good, and deleting the temporary ones that a kill has left."""

import os
from pathlib import Path

import pytest
from crash_faults import temporary_files_in

from lakegate.storage.scratch import delete_abandoned_scratch, scratch_folder
from lakegate.storage.syncs import replacing


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot lock a folder")
def test_only_abandoned_scratch_is_deleted(tmp_path):
    with temporary_files_in(tmp_path), scratch_folder() as in_use:
        abandoned, foreign = in_use.with_name(f"{in_use.name}0"), tmp_path / "lakegate-notes"
        for folder in (in_use, abandoned, foreign):
            folder.mkdir(exist_ok=True)
            (folder / "rows.csv").touch()
        in_use.with_name(f"{in_use.name}1").symlink_to(foreign)
        delete_abandoned_scratch()
        assert [(folder / "rows.csv").exists() for folder in (in_use, abandoned, foreign)] == [
            True,
            False,
            True,
        ]
    assert not in_use.exists()


@pytest.mark.parametrize("name", ["a.txt", "new/deep/a.txt"])
def test_a_file_is_written_below_an_empty_working_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with replacing(Path(name)) as draft:
        draft.write_text("whole")
    assert (tmp_path / name).read_text() == "whole"
