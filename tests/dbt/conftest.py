import pytest


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LAKEGATE_CACHE_DIR", str(tmp_path / "cache"))
