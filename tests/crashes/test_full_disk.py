"""A file system that really fills up, at each point of a run in turn."""

import os
import shutil
import subprocess
import sys

import pytest
from crash_faults import temporary_files_in
from crashes.scenes import Run
from projects import cli

PAGE = 4096
pytestmark = pytest.mark.slow


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if sys.platform != "linux" or os.geteuid() or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def run_with_space(scene, disk, pages, temporary):
    scene.reset()
    shutil.rmtree(temporary, ignore_errors=True)
    temporary.mkdir()
    ballast = disk / "ballast"
    ballast.write_bytes(bytes(shutil.disk_usage(disk).free - pages * PAGE))
    with temporary_files_in(temporary):
        said = cli("-C", scene.project.root, *scene.arguments)
    ballast.unlink()
    return said


@pytest.mark.parametrize("full", ["lake", "temporary files"])
def test_a_full_disk_stops_the_run_and_judges_nothing(tmp_path, base_settings, small_disk, full):
    scene = Run(small_disk if full == "lake" else tmp_path, base_settings)
    temporary = (tmp_path if full == "lake" else small_disk) / "elsewhere"
    for pages in range(200):
        said = run_with_space(scene, small_disk, pages, temporary)
        state = scene.check_interrupted(said)
        if not said.code:
            break
    assert pages > 0 and state == "new"
