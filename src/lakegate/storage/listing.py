"""Listing many inboxes at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lakegate.errors import LakegateError, StorageError, UsageError, require_extra
from lakegate.project.senders import PLACEHOLDER
from lakegate.project.transfer import SFTP_SCHEME, Account, Sftp, split_sftp_url
from lakegate.storage.inbox import BucketInbox, FolderInbox, Inbox, Listing

if TYPE_CHECKING:
    from lakegate.storage.sftp_client import Client, Connection

_Login = tuple[Account, Sftp]


@dataclass(frozen=True)
class Glob:
    pattern: str
    sftp: Sftp | None = None

    @property
    def plain(self) -> str:
        """The pattern, with wildcards for the sender."""
        return self.pattern.replace(PLACEHOLDER, "?*")

    @property
    def is_in_bucket(self) -> bool:
        return "://" in self.pattern and not self.pattern.startswith(SFTP_SCHEME)


Listings = dict[Glob, Listing | LakegateError]


class Inboxes:
    """Opens a project's inboxes. Their offers can be read until it is closed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._client: Client | None = None
        self._connections: dict[_Login, Connection] = {}

    def listed(self, globs: Sequence[Glob]) -> Listings:
        """Return what each glob matches, or why it cannot be listed. One place's globs go in order."""
        listings: Listings = {}
        by_login: dict[_Login, list[Glob]] = {}
        for glob in dict.fromkeys(globs):
            if glob.pattern.startswith(SFTP_SCHEME):
                by_login.setdefault((split_sftp_url(glob.pattern)[0], glob.sftp or Sftp()), []).append(glob)
            elif glob.is_in_bucket:
                listings[glob] = _listing(BucketInbox(glob.plain))
            else:
                listings[glob] = _listing(FolderInbox(self._root, glob.plain))
        return listings | self._list_servers(by_login) if by_login else listings

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client, self._connections = None, {}

    def _list_servers(self, by_login: dict[_Login, list[Glob]]) -> Listings:
        """All at once, so that their timeouts do not add up."""
        try:
            require_extra("sftp", "Fetching from an SFTP server")
        except UsageError as error:
            return {glob: StorageError(str(error)) for globs in by_login.values() for glob in globs}
        from concurrent.futures import ThreadPoolExecutor

        from lakegate.storage.sftp_client import Client

        self._client = self._client or Client(self._root)
        with ThreadPoolExecutor(len(by_login)) as pool:
            servers = pool.map(self._list_server, by_login, by_login.values())
            return {glob: listing for server in servers for glob, listing in server.items()}

    def _list_server(self, login: _Login, globs: list[Glob]) -> Listings:
        from lakegate.storage.sftp import Folders, SftpInbox

        assert self._client
        if login not in self._connections:
            try:
                self._connections[login] = self._client.connect(*login)
            except OSError as error:
                return dict.fromkeys(globs, StorageError(f"Could not connect to {login[0].host}: {error}"))
        folders: Folders = {}
        return {glob: _listing(SftpInbox(self._connections[login], glob.plain, folders)) for glob in globs}


def _listing(inbox: Inbox) -> Listing | LakegateError:
    try:
        return inbox.listing()
    except (StorageError, UsageError) as error:  # The second: a bucket lacks its credentials or its extra.
        return error
