"""Ids, fingerprints, the clock and the user."""

import getpass
import hashlib
import json
import os
import uuid
from datetime import UTC, datetime

# Raising this makes every stored fingerprint stale, so every lake rebuilds from raw.
FINGERPRINT_VERSION = 1

_encode = json.JSONEncoder(sort_keys=True, default=str, separators=(",", ":")).encode


def digest(*values: object) -> str:
    """A fingerprint of JSON-like values that is the same on every machine and library version."""
    return f"{FINGERPRINT_VERSION}:{hashlib.sha256(_encode(values).encode()).hexdigest()[:24]}"


def new_id() -> str:
    return str(uuid.uuid4())


def utc_now() -> datetime:
    return datetime.now(UTC)


def current_actor() -> str:
    try:
        return os.environ.get("LAKEGATE_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
