"""Reading batches' rows again, in a session that is opened only if some are needed."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import dropwhile

from lakegate.checks.audit import BATCH_INDEX
from lakegate.checks.learned.history import ProfiledBatch
from lakegate.engine import Session
from lakegate.units import Schema


class StoredRows(ExitStack):
    def __init__(
        self, open_session: Callable[[], Session], in_order: Callable[[], Iterable[ProfiledBatch]] = tuple
    ) -> None:
        """`in_order` gives the batches whose rows are likely to be read, oldest first."""
        super().__init__()
        self._open_session, self._in_order = open_session, in_order

    @cached_property
    def session(self) -> Session:
        return self.enter_context(self._open_session())

    def after(self, batch: ProfiledBatch) -> list[ProfiledBatch]:
        """Return the batches whose rows are likely to be read after this one's."""
        return list(dropwhile(lambda other: other.files != batch.files, self._in_order()))[1:]

    def of(self, batch: ProfiledBatch, schema: Schema | None = None) -> str:
        """Return a FROM item for a batch's accepted rows. A column of `schema` that it lacks is NULL."""
        batch = batch.loaded()
        files = [(file, batch.schema) for file in batch.files]
        return f"({self.session.stack(files, schema or batch.schema)})"

    def of_all(self, batches: Sequence[ProfiledBatch], schema: Schema) -> str:
        """Return a FROM item for the rows of loaded batches, with `BATCH_INDEX`."""
        files = [(file, batch.schema) for batch in batches for file in batch.files]
        places = [place for place, batch in enumerate(batches) for _ in batch.files]
        return f"({self.session.stack(files, schema, f'{places}[{{position}} + 1] AS {BATCH_INDEX}')})"
