"""`make test-all` sets THOROUGH. Without it, the longest tests take a sample, so that CI stays short."""

import os

import pytest

IS_THOROUGH = bool(os.environ.get("THOROUGH"))
thorough = pytest.mark.skipif(not IS_THOROUGH, reason="only `make test-all` runs it")


def sampled(count):
    """Return how many of some seeded cases to try."""
    return count if IS_THOROUGH else count // 2
