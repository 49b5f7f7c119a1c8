import os

import pytest
from projects import Project

# No dependency may call home or look for a cloud's metadata service.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    DO_NOT_TRACK="1",
    RUNTIME__DLTHUB_TELEMETRY="false",
    LAKEGATE_USER="tester",
)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
