"""Looking at a file's start, and writing scratch files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from lakegate.engine import Session
from lakegate.storage.files import write_error

CHUNK = 1 << 20


def first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as stream:
        return stream.read(count)


@contextmanager
def scratch_file(session: Session) -> Iterator[tuple[Path, IO[bytes]]]:
    """Open a file that ends with the session. A full disk is the machine's fault, not the delivery's."""
    path = session.scratch_path()
    try:
        with path.open("wb") as stream:
            yield path, stream
    except OSError as error:
        raise write_error(str(path), error.strerror or str(error)) from error
