import pytest
from review_page import copy_of, hold_april, with_vendors
from team.fixtures import postgres  # noqa: F401


@pytest.fixture(scope="session")
def april(tmp_path_factory):
    """Shared, so only for tests that change nothing."""
    return hold_april(tmp_path_factory.mktemp("ui") / "meters")


@pytest.fixture(scope="session")
def vendors(tmp_path_factory):
    """Shared, likewise."""
    return with_vendors(tmp_path_factory.mktemp("ui") / "vendors")


@pytest.fixture
def own_vendors(vendors, tmp_path):
    return copy_of(vendors, tmp_path / "vendors")


@pytest.fixture
def own_april(april, tmp_path):
    return copy_of(april, tmp_path / "meters")
