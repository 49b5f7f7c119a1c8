"""Packs: the files that `compact` writes, each in the place of many.

A pack of bytes is a zip archive of one `<location>.zst` for each file, so common tools can open it.
A pack of rows is one Parquet file.
"""

import hashlib
import io
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

from lakegate.storage.stores import CHUNK, Damaged
from lakegate.units import DataFile, Packed

OF_BYTES, OF_ROWS = ".pack.zip", ".pack.parquet"
_LEVEL = 6


def is_pack(location: str) -> bool:
    return location.endswith((OF_BYTES, OF_ROWS))


def holds_rows(location: str) -> bool:
    return location.endswith(OF_ROWS)


class BytesWriter:
    """Writes a pack of bytes. Each method returns the start and the length of what it added."""

    def __init__(self, target: IO[bytes]) -> None:
        import zipfile  # Every command imports this module, and only `compact` needs that.

        self._target = target
        self._archive = zipfile.ZipFile(target, "w")

    def compress(self, location: str, source: Path) -> tuple[int, int]:
        from xopen import xopen

        with self._member(location) as member, source.open("rb") as plain:
            start = self._target.tell()
            with xopen(member, "wb", compresslevel=_LEVEL, format="zst", threads=0) as compressed:
                shutil.copyfileobj(plain, compressed, CHUNK)
            return start, self._target.tell() - start

    def carry(self, location: str, pack: Path, packed: Packed) -> tuple[int, int]:
        """Add a file that another pack holds, without compressing it again."""
        with self._member(location) as member, pack.open("rb") as stream:
            start = self._target.tell()
            shutil.copyfileobj(_Range(stream, packed), member, CHUNK)
            return start, self._target.tell() - start

    def close(self) -> None:
        self._archive.close()

    def _member(self, location: str) -> IO[bytes]:
        return self._archive.open(f"{location}.zst", "w", force_zip64=True)


def unpack_bytes(pack: Path, packed: Packed, file: DataFile, target: IO[bytes] | None = None) -> None:
    """Prove a packed file's checksum or raise Damaged. Its bytes are written to `target` on the way."""
    from xopen import xopen

    hashed = hashlib.sha256()
    with pack.open("rb") as stream:
        with _decoding():
            plain = xopen(io.BufferedReader(_Range(stream, packed)), "rb", format="zst", threads=0)
        with plain:
            while packed.length and (chunk := _next_chunk(plain)):  # An empty file gets no frame.
                hashed.update(chunk)
                if target:
                    target.write(chunk)
    if hashed.hexdigest() != file.sha256:
        raise Damaged


def unpack_rows(pack: Path, packed: Packed, target: Path) -> None:
    """Write a packed file's rows as a Parquet file of their own."""
    import duckdb

    rows = f"file_row_number >= {packed.start} AND file_row_number < {packed.start + packed.length}"
    # A path would be taken for a glob.
    pattern = "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(pack))
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with closing(duckdb.connect(config={**offline})) as database:
            database.execute("SET enable_progress_bar = false")
            source = database.read_parquet(pattern, hive_partitioning=False, file_row_number=True)
            source.filter(rows).project("* EXCLUDE (file_row_number)").write_parquet(str(target))
    except duckdb.Error as error:
        raise OSError(str(error).partition("\n")[0]) from error


def _next_chunk(plain: IO[bytes]) -> bytes:
    with _decoding():
        return plain.read(CHUNK)


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:  # Which zstd library raises it depends on the version of Python.
        raise Damaged from error


class _Range(io.RawIOBase):
    """The bytes of one packed file."""

    def __init__(self, stream: IO[bytes], packed: Packed) -> None:
        stream.seek(packed.start)
        self._stream, self._left = stream, packed.length

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read(min(len(buffer), self._left))
        buffer[: len(chunk)] = chunk
        self._left -= len(chunk)
        return len(chunk)
