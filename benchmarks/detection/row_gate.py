"""Sending a delivery through the real row gate, which profiles it."""

import io
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from lakegate.checks.learned import ProfiledBatch
from lakegate.engine import Engine, literal
from lakegate.gate import GateTask, Part
from lakegate.project import Feed, Limits
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore


@dataclass(frozen=True)
class Arrival:
    batch: ProfiledBatch
    is_held: bool


class Gate:
    def __init__(self, contract: dict[str, Any], folder: Path) -> None:
        self.feed = Feed.model_validate(contract)
        self.engine = Engine(Storage(DiskStore(folder), folder, scratch=folder), threads=1)

    def admit(self, name: str, content: bytes) -> Arrival:
        stored, as_of = self.engine.storage.receive(io.BytesIO(content), "raw"), self._as_of(name)
        task = GateTask("feed", self.feed, (Part(stored, name),), as_of, Limits())
        [(gated, findings)] = self.engine.run(task)
        files = tuple(unit.file for unit in gated.units)
        batch = ProfiledBatch(
            name, as_of, findings.profile or {}, (), files, gated.schema, bool(self.feed.as_of)
        )
        return Arrival(batch, any(result.holds for result in findings.audit.results))

    def _as_of(self, name: str) -> datetime:
        if not self.feed.as_of:
            return datetime.now(UTC)
        with self.engine.session() as session:
            (time,) = session.row(f"SELECT {self.feed.as_of} FROM (SELECT {literal(name)} AS _file)")
        return time.replace(tzinfo=UTC)
