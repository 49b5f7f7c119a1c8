"""Measuring one delivery."""

from typing import Any

from lakegate.checks.audit import BATCH
from lakegate.engine import Session
from lakegate.project import Feed
from lakegate.units import Schema


def profile(session: Session, feed: Feed, schema: Schema) -> dict[str, Any]:
    return {"version": 0, "rows": session.row(f"SELECT count(*) FROM {BATCH}")[0]}
