import pytest
from review_page import copy_of, hold_april
from team.fixtures import postgres  # noqa: F401


@pytest.fixture(scope="session")
def april(tmp_path_factory):
    """Shared, so only for tests that change nothing."""
    return hold_april(tmp_path_factory.mktemp("ui") / "meters")


@pytest.fixture
def own_april(april, tmp_path):
    return copy_of(april, tmp_path / "meters")
