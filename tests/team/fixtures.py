import os
from contextlib import closing

import pytest
from team.servers import S3, Postgres


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def s3_server():
    with closing(S3()) as server:
        yield server


def point_at(server, patch):
    """Whatever cloud account the developer has set up, tests see only this server."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        patch.delenv(name)
    for name, value in server.environment.items():
        patch.setenv(name, value)


@pytest.fixture
def s3(s3_server, monkeypatch, tmp_path):
    point_at(s3_server, monkeypatch)
    monkeypatch.setenv("LAKEGATE_CACHE_DIR", str(tmp_path / "cache"))
    s3_server.requests.clear()
    return s3_server
