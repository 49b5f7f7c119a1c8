import pytest

pytest.register_assert_rewrite("crash_lake", "crashes.scenes", "crashes.sweep")


@pytest.fixture
def base_settings():
    """Top-level keys of lakegate.yaml for every test here, such as the URL of an empty `catalog`."""
    return {}
