"""Inboxes on SFTP servers."""

import time
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import IO

from lakegate.errors import StorageError
from lakegate.project.transfer import split_sftp_url
from lakegate.storage.globs import has_wildcard, split_glob
from lakegate.storage.inbox import Listing, Offer, Unlisted, is_passed_over, printable
from lakegate.storage.sftp_client import Connection, Entry

Folders = dict[str, list[Entry] | OSError]
"""By path on the server: what each folder held when it was listed."""

_CLOCK_TICK = 1.05
"""A server's times are whole seconds, so only a write this long after a listing must change a stamp."""


class SftpInbox:
    """The files on a server that a glob matches. Inboxes that share `folders` list each one once."""

    def __init__(self, connection: Connection, pattern: str, folders: Folders) -> None:
        self._connection = connection
        self._fixed, self._rest = split_glob(pattern)
        self._top = split_sftp_url(self._fixed)[1].removeprefix("/~/")
        self._folders = folders
        self._listed_at = 0.0

    def listing(self) -> Listing:
        files, errors = self._walk()
        self._listed_at, now = time.monotonic(), time.time()
        if error := errors.get(""):
            hint = ". A path starts at the server's root, or with /~/ at the account's home folder"
            raise _unlisted(self._fixed, error, hint if isinstance(error, FileNotFoundError) else "")
        return Listing(
            # The server's clock may be wrong, so a file is as old as the time for which it has been watched.
            [
                Offer(
                    self, name := printable(path), self._fixed + path, self._fixed + name, _stamp(file), now
                )
                for path, file in files.items()
            ],
            [Unlisted.of(self._fixed, folder, error) for folder, error in errors.items()],
        )

    def stamps(self, offers: Sequence[Offer]) -> dict[str, str]:
        # Listed again, because some servers describe a file otherwise when asked about it alone.
        paths = {offer.path: offer.url.removeprefix(self._fixed) for offer in offers}
        folders = {self._top + path[: path.rfind("/") + 1] for path in paths.values()}
        stamps: dict[str, str] = {}
        for folder, entries in self._connection.list_folders(sorted(folders)).items():
            if not isinstance(entries, OSError):
                stamps |= {folder + entry.name: _stamp(entry) for entry in entries}
            elif not isinstance(entries, FileNotFoundError):
                raise _unlisted(self._fixed + printable(folder.removeprefix(self._top)), entries)
        return {key: stamp for key, path in paths.items() if (stamp := stamps.get(self._top + path))}

    def open(self, offer: Offer) -> IO[bytes]:
        time.sleep(max(0, self._listed_at + _CLOCK_TICK - time.monotonic()))
        size = int(offer.stamp.partition(":")[0])
        return self._connection.open(self._top + offer.url.removeprefix(self._fixed), size)

    def _walk(self) -> tuple[dict[str, Entry], dict[str, OSError]]:
        """Return the matching files and the folders that failed, by their paths below the fixed part."""
        parts = [part for part in self._rest.split("/") if part]
        files: dict[str, Entry] = {}
        errors: dict[str, OSError] = {}
        due = set(_to_list("", (*parts, "*") if parts[-1] == "**" else tuple(parts)))
        while due:  # A level at a time, so that its folders are listed side by side.
            level, due = sorted(due), set()
            self._list(self._top + folder for folder, _ in level)
            for folder, rest in level:
                entries = self._folders[self._top + folder]
                if isinstance(entries, OSError):
                    if not folder or not isinstance(entries, FileNotFoundError):
                        errors[folder] = entries
                    continue
                for entry in (entry for entry in entries if _matches(entry.name, rest[0])):
                    if entry.kind == "file":
                        files |= {folder + entry.name: entry} if len(rest) == 1 else {}
                    elif rest[0] != "**":
                        due.update(_to_list(f"{folder}{entry.name}/", rest[1:]))
                    elif entry.kind == "folder":  # A link could lead in a circle.
                        due.update(_to_list(f"{folder}{entry.name}/", rest))
        return files, errors

    def _list(self, folders: Iterable[str]) -> None:
        self._folders |= self._connection.list_folders(sorted(set(folders) - self._folders.keys()))


def _to_list(folder: str, rest: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the folders to list next, at or below this one, each with the parts of the glob left to match."""
    if not rest or is_passed_over(folder):
        return
    if len(rest) > 1 and not has_wildcard(rest[0]):
        yield from _to_list(f"{folder}{rest[0]}/", rest[1:])
        return
    yield folder, rest
    if rest[0] == "**":
        yield from _to_list(folder, rest[1:])


def _matches(name: str, part: str) -> bool:
    """As on disk, a wildcard does not match the dot that hides a name."""
    return fnmatchcase(name, part) and (part.startswith(".") or not name.startswith("."))


def _stamp(file: Entry) -> str:
    return f"{file.size}:{file.modified}"


def _unlisted(url: str, error: OSError, hint: str = "") -> StorageError:
    return StorageError(f"{url} cannot be listed: {error.strerror or error}{hint}.")
