"""Putting mended records in the place of quarantined ones."""

from lakegate.engine import Session
from lakegate.gate.files import Part
from lakegate.readers import Source


def amended(session: Session, source: Source, part: Part) -> Source:
    return source
