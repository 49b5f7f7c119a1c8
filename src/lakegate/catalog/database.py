"""What the catalog asks of the database that holds it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection

from lakegate.storage import Storage


class Database(Protocol):
    name: str
    """What to call it in a message; free of credentials."""

    is_remote: bool
    """Whether a commit can land although the answer to it is lost."""

    longest_path: int | None
    """In bytes, of a file in an inbox. None if there is no limit."""

    def exists(self) -> bool:
        """False if connecting would create it."""

    def transaction(self, writing: bool) -> AbstractContextManager[Connection]:
        """All reads in it see one state. It commits when the block ends without an error."""

    def lease(self, on_wait: Callable[[], None]) -> AbstractContextManager[None]:
        """Block until no other writer is at work. A holder that dies frees it."""

    def address(self, connection: Connection, storage: Storage) -> str:
        """Return what tells this database from a copy of it, however each client spells its URL."""

    def holds(self, path: str) -> bool:
        """Whether a file on disk is the database, or one that goes with it."""

    def back_up(self, label: str) -> None:
        """Keep a copy of what is committed, if that is ours to do."""

    def drop_backup(self, label: str) -> None:
        """Delete the copy that `back_up` made, if it is still there."""

    def vacuum(self) -> None:
        """Give back the space of deleted rows, and wipe them."""

    def close(self) -> None: ...
