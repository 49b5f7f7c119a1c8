"""What the steps of one call share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lakegate.catalog import Catalog, Writer
from lakegate.pipeline.definitions import Definitions
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.task_cache import TaskCache
from lakegate.units import Changes


@dataclass(frozen=True)
class Workspace:
    catalog: Catalog
    definitions: Definitions
    tasks: TaskCache
    writer: Writer | None
    """None in scratch space, where nothing is recorded."""

    @contextmanager
    def plan(self, action: str, reason: str | None = None, is_strict: bool = True) -> Iterator[Plan]:
        """Yield a plan that changes nothing yet. It can ask the catalog only inside the block."""
        with self.catalog.read(is_strict) as state:
            pending = {batch.id: batch for batch in state.pending()}
            try:
                yield Plan(state, self.definitions, self.tasks, action, reason, pending)
            finally:
                self.tasks.from_branches = None

    def commit(self, changes: Changes) -> int | None:
        """Apply the changes, unless in scratch space. Returns the commit's id if published tables changed."""
        self.tasks.keep(changes.files)
        return self.writer.commit(changes) if self.writer else None
