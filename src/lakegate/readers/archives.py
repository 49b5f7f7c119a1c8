"""Taking the members that `read.member` names out of a zip or tar."""

import stat
import tarfile
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, cast

from lakegate.engine import Session
from lakegate.readers.compression import CLUTTER, compression, damaged, inflated, open_zipped, unpack
from lakegate.readers.files import CHUNK, first_bytes, scratch_file
from lakegate.readers.source import Growth, Member, Request
from lakegate.readers.unreadable import Unreadable, naming
from lakegate.storage.globs import fits
from lakegate.units.wording import FileCode

MEMBERS = "members"
"""In an archive's `detected`: each member's own, by name."""

_MOST_MEMBERS = 10_000
_MOST_ENTRIES = 100_000


class _Entry(NamedTuple):
    name: str
    open: Callable[[], IO[bytes]]


def extract_members(session: Session, path: Path, request: Request) -> list[tuple[Member, Request]]:
    """Return the members and how to read each, in the order of their names; none to read the file whole.

    Raises Unreadable if `read.member` finds none, unless the file was published without that setting.
    """
    pattern, recorded = request.options.member, request.recorded.get(MEMBERS, {})
    if not (pattern or recorded):
        return []
    was_read_whole = bool(request.recorded) and not recorded
    growth = Growth(path.stat().st_size)
    path, _ = unpack(session, path, request, keep_zip=True)
    kind = "zip" if compression(path) else "tar" if _is_tar(path) else None
    if not kind and was_read_whole:
        return []
    if not kind:
        is_empty = not path.stat().st_size
        raise Unreadable.of(FileCode.FILE_HAS_NO_BYTES if is_empty else FileCode.NOT_AN_ARCHIVE)
    with path.open("rb") as stream:
        entries = _entries(stream, kind)
        wanted = [
            entry
            for entry in entries
            if (_matches(entry.name, pattern) if pattern else entry.name in recorded)
        ]
        if not (wanted or was_read_whole):
            names = tuple(entry.name for entry in entries)
            raise Unreadable.of(
                FileCode.NO_MEMBER_MATCHES if names else FileCode.ARCHIVE_IS_EMPTY,
                pattern=pattern,
                names=names,
            )
        _require_distinct(wanted)
        request = replace(request, allow_empty=request.allow_empty or len(wanted) > 1, growth=growth)
        return [
            (
                Member(entry.name, _extract(session, entry, kind, request)),
                replace(
                    request, recorded=request.recorded if was_read_whole else recorded.get(entry.name, {})
                ),
            )
            for entry in wanted
        ]


def _matches(name: str, pattern: str) -> bool:
    compared = name if "/" in pattern else name.rpartition("/")[2]
    return fits(compared.lower(), _plain_name(pattern).lower())


def _require_distinct(entries: list[_Entry]) -> None:
    if len(entries) > _MOST_MEMBERS:
        raise Unreadable.of(FileCode.TOO_MANY_MEMBERS, limit=_MOST_MEMBERS)
    for name, count in Counter(entry.name for entry in entries).items():
        if count > 1:
            raise Unreadable.of(FileCode.MEMBER_REPEATED, member=name, count=count)


def _extract(session: Session, entry: _Entry, kind: str, request: Request) -> Path:
    assert request.growth
    with scratch_file(session) as (path, target), naming(entry.name):
        for chunk in inflated(entry.open, kind):
            request.check_growth(0, target.tell() + len(chunk))
            target.write(chunk)
    request.growth.next_member()
    return path


def _is_tar(path: Path) -> bool:
    try:
        tarfile.TarInfo.frombuf(first_bytes(path, tarfile.BLOCKSIZE), "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


def _entries(stream: IO[bytes], kind: str) -> list[_Entry]:
    """Return the archive's files, without clutter, in the order of their names."""
    try:
        listed = list(
            islice(_zip_entries(stream) if kind == "zip" else _tar_entries(stream), _MOST_ENTRIES + 1)
        )
    except Exception as error:  # Both libraries raise many kinds for damaged input.
        raise damaged(kind, error) from error
    if len(listed) > _MOST_ENTRIES:
        raise Unreadable.of(FileCode.TOO_MANY_MEMBERS, limit=_MOST_ENTRIES)
    files = (entry for entry in listed if entry and not CLUTTER.search(entry.name))
    return sorted(files, key=lambda entry: entry.name)


def _zip_entries(stream: IO[bytes]) -> Iterator[_Entry | None]:
    """Yield each entry, with None for a link."""
    archive = zipfile.ZipFile(stream)
    for info in archive.infolist():
        name = _plain_name(info.filename.replace("\\", "/"))
        yield (
            None
            if stat.S_ISLNK(info.external_attr >> 16)
            else _Entry(name, partial(open_zipped, archive, info))
        )


def _tar_entries(stream: IO[bytes]) -> Iterator[_Entry | None]:
    """Yield each entry, with None for what is no regular file."""
    archive = tarfile.TarFile(fileobj=stream, encoding="utf-8", errors="backslashreplace")
    for info in archive:
        opener = cast(Callable[[], IO[bytes]], partial(archive.extractfile, info))
        yield _Entry(_plain_name(info.name), opener) if info.isreg() else None
    # The library takes a header that is cut off or damaged for the end, and would lose later members.
    stream.seek(archive.offset)
    has_end = stream.read(tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE)
    if not has_end or any(chunk.strip(b"\0") for chunk in iter(partial(stream.read, CHUNK), b"")):
        raise tarfile.ReadError("it does not end where its last member does")


def _plain_name(name: str) -> str:
    """Return a name as it would be typed: macOS splits accents from their letters, and tar may add `./`."""
    return unicodedata.normalize("NFC", name).removeprefix("./").lstrip("/")
