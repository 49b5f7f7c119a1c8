"""Undoing gzip, zstd, bzip2, xz and zip compression, recognised by content."""

import errno
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from lakegate.engine import Session
from lakegate.errors import LakegateError, StorageError
from lakegate.readers.files import CHUNK, first_bytes, scratch_file
from lakegate.readers.source import Request
from lakegate.readers.unreadable import Unreadable
from lakegate.units import Quoted
from lakegate.units.wording import FileCode

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "zip": rb"PK(\x03\x04|\x05\x06)",
}
_XOPEN_FORMATS = {"gzip": "gz", "zstd": "zst", "bzip2": "bz2", "xz": "xz"}
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "META-INF/manifest.xml"}
CLUTTER = re.compile(r"(^|/)(\.[^/.]|__MACOSX/|thumbs\.db$|desktop\.ini$)|/$", re.IGNORECASE)
_MOST_LAYERS = 3
_NO_MEMORY = re.compile("(not enough|too much) memory")
"""zstd's words for a window that it cannot have."""


def unpack(session: Session, path: Path, request: Request, keep_zip: bool = False) -> tuple[Path, list[str]]:
    """Return the file inside any compression, and the layers that were removed, outermost first."""
    layers: list[str] = []
    sent = path.stat().st_size
    while (codec := compression(path)) and not (keep_zip and codec == "zip"):
        if len(layers) == _MOST_LAYERS:
            raise Unreadable.of(FileCode.COMPRESSED_TOO_OFTEN, limit=_MOST_LAYERS)
        layers.append(codec)
        with path.open("rb") as packed, scratch_file(session) as (inner, target):
            size = path.stat().st_size
            for chunk in inflated(partial(_open, packed, codec), codec):
                # Against the share read so far, or a large bomb would be allowed a large start.
                request.check_growth(sent * packed.tell() // size, target.tell() + len(chunk))
                target.write(chunk)
        path = inner
    return path, layers


def compression(path: Path) -> str | None:
    """Return the name of the file's outermost compression, if it has any. A workbook's does not count."""
    start = first_bytes(path, 16)
    codec = next((name for name, magic in _MAGIC.items() if re.match(magic, start)), None)
    if codec != "zip":
        return codec
    try:
        with zipfile.ZipFile(path) as archive:
            return None if _WORKBOOK_PARTS.intersection(archive.namelist()) else codec
    except Exception as error:  # zipfile raises many kinds for damaged input.
        raise damaged(codec, error) from error


def inflated(open_stream: Callable[[], IO[bytes]], codec: str) -> Iterator[bytes]:
    """Yield a stream's bytes. Raises Unreadable if its codec finds them damaged."""
    try:
        with open_stream() as stream:
            while chunk := stream.read(CHUNK):
                yield chunk
    except Unreadable:
        raise
    except Exception as error:  # Each codec has errors of its own, OSError among them.
        raise damaged(codec, error) from error


def _open(packed: IO[bytes], codec: str) -> IO[bytes]:
    if codec == "zip":
        archive = zipfile.ZipFile(packed)
        return open_zipped(archive, _only_member(archive))
    from xopen import xopen

    return xopen(packed, "rb", format=_XOPEN_FORMATS[codec], threads=0)


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [member for member in archive.infolist() if not CLUTTER.search(member.filename)]
    if not members:
        raise Unreadable.of(FileCode.ARCHIVE_IS_EMPTY)
    if len(members) > 1:
        names = tuple(member.filename for member in members[:5])
        raise Unreadable.of(FileCode.ZIP_NOT_ONE_FILE, count=len(members), names=names)
    return members[0]


def open_zipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise Unreadable.of(FileCode.ZIP_NEEDS_PASSWORD)
    return archive.open(member)


@contextmanager
def blaming_file(kind: str) -> Iterator[None]:
    """Take whatever a format's library raises for damage, unless the disk is at fault."""
    try:
        yield
    except (LakegateError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # The panics of a parser in Rust do not derive from Exception.
        raise damaged(kind, error) from error


def damaged(kind: str, error: BaseException) -> LakegateError:
    """Return the error to raise for a codec's failure: the file's fault, or the disk's."""
    # Codecs raise OSError with no number, and a damaged zip makes an invalid seek. Any other is the disk's.
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        return StorageError(f"A delivery could not be read: {error.strerror}. Mend that and run again.")
    detail = " ".join(str(error).split())[:200] or "no more is known"
    if isinstance(error, MemoryError) or _NO_MEMORY.search(detail):
        return Unreadable.of(FileCode.FILE_NEEDS_MEMORY, format=kind)
    return Unreadable.of(FileCode.CONTAINER_DAMAGED, format=kind, error=Quoted(detail))
