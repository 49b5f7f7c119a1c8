"""Listing many inboxes at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lakegate.errors import StorageError
from lakegate.project.senders import PLACEHOLDER
from lakegate.project.transfer import Sftp
from lakegate.storage.inbox import BucketInbox, FolderInbox, Inbox, Offer


@dataclass(frozen=True)
class Glob:
    pattern: str
    sftp: Sftp | None = None


class Inboxes:
    """Opens a project's inboxes. Their offers can be read until it is closed."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def listed(self, globs: Sequence[Glob]) -> dict[Glob, list[Offer] | StorageError]:
        """Return what each glob matches, or why it cannot be listed. One place's globs go in order."""
        return {glob: self._list(glob) for glob in dict.fromkeys(globs)}

    def close(self) -> None:
        pass

    def _list(self, glob: Glob) -> list[Offer] | StorageError:
        try:
            return list(self._open(glob).offers())
        except StorageError as error:
            return error

    def _open(self, glob: Glob) -> Inbox:
        pattern = glob.pattern.replace(PLACEHOLDER, "?*")
        return BucketInbox(pattern) if "://" in pattern else FolderInbox(self._root, pattern)
