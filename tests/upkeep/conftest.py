import shutil

import meters
import pytest
from projects import Project
from team.fixtures import s3, s3_server  # noqa: F401


@pytest.fixture(scope="session")
def _metered(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("metered"), {"retain": "0s"})
    meters.define(project)
    meters.deliver(project, [1, 2, 3])
    meters.deliver(project, [4])
    return project


@pytest.fixture
def metered(_metered, tmp_path):
    """Four months in two commits, so the first `serving.total` is superseded. Nothing old is retained."""
    project = Project(tmp_path / "metered", _metered.settings)
    shutil.copytree(_metered.root, project.root, dirs_exist_ok=True)
    return project
