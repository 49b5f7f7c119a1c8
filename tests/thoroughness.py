"""`make test-all` sets THOROUGH. Without it, the longest tests take a sample, so that CI stays short."""

import os

IS_THOROUGH = bool(os.environ.get("THOROUGH"))


def sampled(count):
    """Return how many of some seeded cases to try."""
    return count if IS_THOROUGH else count // 2
