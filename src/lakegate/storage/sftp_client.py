"""Connections to SFTP servers, for callers on any thread. They only read, and every failure is an OSError."""

import asyncio
import errno
import io
import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Coroutine, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import asyncssh
from asyncssh.constants import FILEXFER_TYPE_DIRECTORY, FILEXFER_TYPE_REGULAR, FILEXFER_TYPE_SYMLINK

from lakegate.project.transfer import Account, Sftp
from lakegate.storage.ssh import Keys, log_in, read_keys

T = TypeVar("T")

TIMEOUT = 30.0
"""The seconds that a login may take, and for which a server may leave every request unanswered."""
_LOGINS_AT_ONCE = 4  # OpenSSH starts to drop connections at ten.
_LISTINGS_AT_ONCE = 8
_BLOCK = 1 << 18
_BLOCKS_AHEAD = 16


class Entry(NamedTuple):
    name: str
    kind: Literal["file", "folder", "linked folder"]
    size: int
    modified: int
    """In whole seconds, by the server's clock."""


class Client:
    """Runs all connections on one thread of its own, until it is closed."""

    def __init__(self, root: Path) -> None:
        self._read_keys = cache(partial(read_keys, root))
        self._reading_keys = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda *_: None)  # Whoever waits for a request reports its failure.
        self._thread = threading.Thread(target=self._loop.run_forever, name="sftp", daemon=True)
        self._thread.start()
        self._open: list[asyncssh.SSHClientConnection] = []
        self._turns: dict[object, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_LOGINS_AT_ONCE))
        self._silent: set[object] = set()

    def connect(self, account: Account, settings: Sftp) -> "Connection":
        try:
            with self._reading_keys:  # Unlocking a key is slow, and must use up no server's time.
                keys = self._read_keys(settings)
            sftp = asyncio.run_coroutine_threadsafe(self._connect(account, keys), self._loop).result()
        except Exception as error:  # What a server sends can make the library raise almost anything.
            raise _as_os_error(error) from None
        return Connection(self._loop, sftp)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _connect(self, account: Account, keys: Keys) -> asyncssh.SFTPClient:
        server = (account.host, account.port)
        async with self._turns[server]:
            if server in self._silent:  # Its other accounts need not each wait as long.
                raise TimeoutError
            try:
                async with asyncio.timeout(TIMEOUT):
                    self._open.append(connection := await log_in(account, keys))
            except TimeoutError:
                self._silent.add(server)
                raise
        return await asyncio.wait_for(connection.start_sftp_client(), TIMEOUT)

    async def _hang_up(self) -> None:
        for connection in self._open:
            connection.close()
        await asyncio.gather(*(connection.wait_closed() for connection in self._open))
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class Connection:
    def __init__(self, loop: asyncio.AbstractEventLoop, sftp: asyncssh.SFTPClient) -> None:
        self._loop = loop
        self._sftp = sftp
        self._listings = asyncio.Semaphore(_LISTINGS_AT_ONCE)
        self._last_active = time.monotonic()
        self._is_silent = False

    def list_folders(self, folders: Sequence[str]) -> dict[str, list[Entry] | OSError]:
        """Return each folder's files and folders, or why it cannot be listed. Paths end with a slash."""
        listings: dict[str, list[Entry] | OSError] = {}
        for folder, request in [(folder, self.request(self._list(folder))) for folder in folders]:
            try:
                listings[folder] = self.answer(request)
            except OSError as error:
                listings[folder] = error
        return listings

    def open(self, path: str, size: int) -> io.BufferedReader:
        """Return a stream of a file's bytes. It raises OSError rather than end before `size` of them."""

        async def open_file() -> asyncssh.SFTPClientFile:
            return await self._sftp.open(os.fsencode(path), "rb", encoding=None)

        return io.BufferedReader(_Download(self, self.answer(self.request(open_file())), size))

    def request(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        self._note_activity()
        request = asyncio.run_coroutine_threadsafe(work, self._loop)
        request.add_done_callback(lambda _: self._note_activity())
        return request

    def answer(self, request: Future[T]) -> T:
        """Wait for a request, for as long as the server goes on answering any."""
        while not (request.done() or self._is_silent):
            if (patience := self._last_active + TIMEOUT - time.monotonic()) > 0:
                wait([request], patience)
            else:
                self._is_silent = True
        try:
            return request.result(0)
        except Exception as error:  # What a server sends can make the library raise almost anything.
            raise _as_os_error(error) from None

    def _note_activity(self) -> None:
        self._last_active = time.monotonic()

    async def _list(self, folder: str) -> list[Entry]:
        path, entries = os.fsencode(folder), []
        async with self._listings:
            async for listed in self._sftp.scandir(path.rstrip(b"/") or path or b"."):
                self._note_activity()
                name, facts = listed.filename, listed.attrs
                if b"/" in name or b"\0" in name:
                    raise OSError("the server lists a name that no file can have")
                if name not in (b"", b".", b"..") and (entry := await self._entry(path, name, facts)):
                    entries.append(entry)
        return entries

    async def _entry(self, folder: bytes, name: bytes, facts: asyncssh.SFTPAttrs) -> Entry | None:
        """Return None for what is passed over on disk too: a special file, or a link to nothing."""
        is_link = facts.type == FILEXFER_TYPE_SYMLINK
        if is_link or facts.permissions is None:
            try:
                facts = await self._sftp.stat(folder + name)
            except (asyncssh.SFTPNoSuchFile, asyncssh.SFTPPermissionDenied, asyncssh.SFTPFailure):
                return None
        if facts.type == FILEXFER_TYPE_DIRECTORY:
            return Entry(os.fsdecode(name), "linked folder" if is_link else "folder", 0, 0)
        if facts.type == FILEXFER_TYPE_REGULAR:
            return Entry(os.fsdecode(name), "file", facts.size or 0, facts.mtime or 0)
        return None


class _Download(io.RawIOBase):
    """Asks for several blocks ahead, so that its speed does not depend on the distance to the server."""

    def __init__(self, connection: Connection, file: asyncssh.SFTPClientFile, size: int) -> None:
        self._connection = connection
        self._file = file
        self._size = size
        self._requests: deque[Future[bytes]] = deque()
        self._requested = self._received = 0
        self._block = io.BytesIO()
        self._has_ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._block.readinto(buffer)) and not self._has_ended:
            self._block = io.BytesIO(self._next_block())
        return count

    def close(self) -> None:
        if not self.closed:
            super().close()
            for request in self._requests:
                request.cancel()
            with suppress(OSError):
                self._connection.answer(self._connection.request(self._file.close()))

    def _next_block(self) -> bytes:
        while not self._requests or (len(self._requests) < _BLOCKS_AHEAD and self._requested <= self._size):
            self._requests.append(self._connection.request(self._file.read(_BLOCK, self._requested)))
            self._requested += _BLOCK
        block = self._connection.answer(self._requests.popleft())
        self._received += len(block)
        if len(block) < _BLOCK and self._received < self._size:
            raise OSError("it ended before the size that the server lists")
        self._has_ended = len(block) < _BLOCK
        return block


def _as_os_error(error: Exception) -> OSError:
    if isinstance(error, asyncssh.SFTPNoSuchFile | asyncssh.SFTPNoSuchPath):
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    if isinstance(error, asyncssh.SFTPPermissionDenied):
        return PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    if isinstance(error, TimeoutError):
        return OSError(f"the server did not answer for {TIMEOUT:g} seconds")
    lost = (asyncssh.ConnectionLost, asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, ConnectionError)
    if isinstance(error, lost):
        return OSError("the connection to the server was lost")
    if isinstance(error, OSError):
        return OSError(error.strerror or str(error))
    detail = "".join(filter(str.isprintable, str(error)))[:200] or type(error).__name__
    return OSError(f"the exchange with the server failed ({detail})")
