"""What the steps of one call share: the engine, the catalog, and the files written so far."""

import getpass
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from lakegate.catalog import Catalog, Writer
from lakegate.engine import Engine, Task
from lakegate.models.binder import Binder
from lakegate.pipeline.definitions import Definitions
from lakegate.project import Project
from lakegate.units import Attribution, Audit, Changes, DataFile, utc_now

R = TypeVar("R")

Progress = Callable[[str, int, int], None]
"""Called with a step's name, how many of its tasks are done, and how many it has."""


def current_actor() -> str:
    try:
        return os.environ.get("LAKEGATE_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def new_changes(action: str, reason: str | None = None) -> Changes:
    return Changes(action, current_actor(), utc_now(), reason)


def credit(project: Project, publisher: str | None, labels: dict[str, str]) -> Attribution:
    return Attribution(publisher or project.settings.publisher or current_actor(), labels)


@dataclass
class Workspace:
    definitions: Definitions
    catalog: Catalog
    engine: Engine
    binder: Binder
    writer: Writer | None = None
    """None in scratch space, where nothing is recorded."""
    progress: Progress | None = None
    written: list[DataFile] = field(default_factory=list)
    _audits: dict[str, Audit] = field(default_factory=dict)

    @property
    def project(self) -> Project:
        return self.definitions.project

    def map(self, step: str, tasks: Sequence[Task[R]]) -> list[R]:
        return self.collect(step, self.engine.map(tasks), len(tasks))

    def collect(self, step: str, results: Iterable[R], total: int) -> list[R]:
        done: list[R] = []
        if self.progress and total:
            self.progress(step, 0, total)
        for result in results:
            done.append(result)
            if self.progress:
                self.progress(step, len(done), total)
        return done

    def track(self, audit: Audit) -> Audit:
        self.written += [result.evidence for result in audit.results if result.evidence]
        return audit

    def recorded(self, id: str) -> Audit:
        """The checks on record for a delivery or model unit."""
        self.preload([id])
        return self._audits[id]

    def preload(self, ids: Collection[str]) -> None:
        if missing := [id for id in ids if id not in self._audits]:
            with self.catalog.read() as snapshot:
                self._audits |= snapshot.audits(missing)

    def commit(self, changes: Changes) -> int | None:
        return self.writer.commit(changes) if self.writer else None
