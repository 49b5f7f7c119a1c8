import pytest


@pytest.fixture
def base_settings():
    """Top-level keys of lakegate.yaml for every test here, such as the URL of an empty `catalog`."""
    return {}
