"""Reading batches' rows again, in a session that is opened only if some are needed."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property

from lakegate.checks.learned.history import ProfiledBatch
from lakegate.engine import Session
from lakegate.units import Schema


class StoredRows(ExitStack):
    def __init__(self, open_session: Callable[[], Session]) -> None:
        super().__init__()
        self._open_session = open_session

    @cached_property
    def session(self) -> Session:
        return self.enter_context(self._open_session())

    def of(self, batch: ProfiledBatch, schema: Schema | None = None) -> str:
        """Return a FROM item for a batch's accepted rows. A column of `schema` that it lacks is NULL."""
        batch = batch.loaded()
        files = [(file, batch.schema) for file in batch.files]
        return f"({self.session.stack(files, schema or batch.schema)})"
