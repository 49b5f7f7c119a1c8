"""Undoing gzip, zstd, bzip2, xz and zip compression, recognised by content."""

import errno
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from lakegate.engine import Session
from lakegate.errors import LakegateError, StorageError
from lakegate.readers.source import CHUNK, Request, Unreadable, scratch_file

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "zip": rb"PK(\x03\x04|\x05\x06)",
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "META-INF/manifest.xml"}
_CLUTTER = re.compile(r"(^|/)(\.[^/.]|__MACOSX/|thumbs\.db$|desktop\.ini$)|/$", re.IGNORECASE)
_MOST_LAYERS = 3


def first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as stream:
        return stream.read(count)


def unpack(session: Session, path: Path, request: Request) -> tuple[Path, list[str]]:
    """The file inside any compression, and the layers that were removed."""
    layers: list[str] = []
    sent = path.stat().st_size
    while kind := _compression(path):
        if len(layers) == _MOST_LAYERS:
            raise Unreadable(f"it is compressed more than {_MOST_LAYERS} times over. Send it compressed once")
        layers.append(kind)
        with path.open("rb") as packed, scratch_file(session) as (inner, target):
            size = path.stat().st_size
            for chunk in _inflated(packed, kind):
                # Against the share read so far, or a large bomb would be allowed a large start.
                request.allow_growth(sent * packed.tell() // size, target.tell() + len(chunk))
                target.write(chunk)
        path = inner
    return path, layers


def _compression(path: Path) -> str | None:
    start = first_bytes(path, 16)
    kind = next((name for name, magic in _MAGIC.items() if re.match(magic, start)), None)
    if kind != "zip":
        return kind
    try:
        with zipfile.ZipFile(path) as archive:
            return None if _WORKBOOK_PARTS.intersection(archive.namelist()) else kind
    except Exception as error:  # zipfile raises many kinds for damaged input.
        raise damaged(kind, error) from error


def _inflated(packed: IO[bytes], kind: str) -> Iterator[bytes]:
    try:
        with _open(packed, kind) as stream:
            while chunk := stream.read(CHUNK):
                yield chunk
    except Unreadable:
        raise
    except Exception as error:  # Each codec has errors of its own, OSError among them.
        raise damaged(kind, error) from error


def _open(packed: IO[bytes], kind: str) -> Any:
    if kind == "zip":
        archive = zipfile.ZipFile(packed)
        return archive.open(_only_member(archive))
    if kind == "zstd":
        import pyarrow

        return pyarrow.input_stream(packed, compression="zstd")
    import bz2
    import gzip
    import lzma

    return {"gzip": gzip, "bzip2": bz2, "xz": lzma}[kind].open(packed)


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [each for each in archive.infolist() if not _CLUTTER.search(each.filename)]
    if len(members) != 1:
        names = "".join(f", {each.filename}" for each in members[:5])
        raise Unreadable(f"the zip holds {len(members)} files{names}. Send one file in each delivery")
    if members[0].flag_bits & 1:
        raise Unreadable("the zip needs a password. Send it without one")
    return members[0]


def damaged(kind: str, error: BaseException) -> LakegateError:
    # Codecs raise OSError with no number, and a damaged zip makes an invalid seek. Any other is the disk's.
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        return StorageError(f"A delivery could not be read: {error.strerror}. Mend that and run again.")
    detail = " ".join(str(error).split())[:200]
    return Unreadable(f"the {kind} file is damaged or cut short ({detail}). Ask for it to be sent again")
