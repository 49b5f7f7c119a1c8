"""Text in any encoding as UTF-8, a chunk of whole lines at a time."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from lakegate.engine import Session, literal
from lakegate.engine.scan import path_literal
from lakegate.readers.compression import first_bytes
from lakegate.readers.source import CHUNK, Request, Unreadable, scratch_file

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_HEAD = 1 << 16
_CONTROLS = bytes([0, *range(2, 9), *range(14, 26), 27])
_ASCII = bytes(range(128))
_NOT_TEXT = (
    "it is not text, a workbook or Parquet. Ask for the right file; if it is text, set `read.encoding`"
)

_UTF8_LETTER = re.compile(rb"[\xc2-\xc5\xce-\xd1\xd7-\xd9][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_NOT_WESTERN = re.compile(
    rb"[\x80-\xff]{4,}"  # Whole words of high bytes: another script.
    rb"|[\x81\x8d\x8f\x90\x9d]"  # Not in Windows-1252 at all.
    rb"|[\x80-\x84\x86-\x89\xa3\xa5\xaf\xb3\xb9\xbe\xbf](?<=[A-Za-z].)[a-z]"  # A sign inside a word.
    rb"|[\x8a\x8c\x8e\x9f](?:(?<=[a-z].)|(?<=[A-Z].)[a-z])"  # A capital inside a word.
)
_ALPHABETS = ("äöüßÄÖÜ", "áéíóúñüÁÉÍÓÚÑÜ¿¡", "àçèéùÀÇÈÉÙ", "æøåÆØÅ", "åäöÅÄÖ")
_SIGNS = "€£“”«»—…\u2018\u2019\u2013\xa0"
_WESTERN_RUN = re.compile("|".join(f"[{each}{_SIGNS}]+" for each in _ALPHABETS).encode("cp1252"))
"""One language's own letters and signs, which spell no word in another script."""

UNDECODABLE = b"\0"
"""Stands in for bytes that are not text in the file's encoding, which makes their record malformed."""

codecs.register_error("lakegate", lambda error: ("\0", getattr(error, "end", 0)))


def as_utf8(session: Session, path: Path, request: Request) -> tuple[Path, str]:
    """The file as valid UTF-8 with no byte order mark, and the encoding it was in."""
    head = first_bytes(path, _HEAD)
    marked = next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
    encoding = marked or request.options.encoding or _unmarked_utf16(head)
    if (encoding is None or codecs.lookup(encoding).name == "utf-8") and _is_utf8(path):
        encoding = encoding or "utf-8"
    else:
        encoding = encoding or _legacy_encoding(path)
        path = _transcode(session, path, encoding)
        head = first_bytes(path, _HEAD)
    if _is_binary(head):
        raise Unreadable(_NOT_TEXT)
    return path, encoding


def _is_binary(head: bytes) -> bool:
    """A stray control character spoils one record; many, or a NUL in the header, mean it is not text."""
    head = head.rstrip(b"\0") or head
    controls = len(head) - len(head.translate(None, _CONTROLS))
    return bool(re.match(rb"[^{\r\n\0]*\0", head)) or controls > max(8, len(head) // 20)


def _unmarked_utf16(head: bytes) -> str | None:
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) * 8 < len(head) or min(even, odd) * 4 >= max(even, odd):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK):
            yield chunk


def _is_utf8(path: Path) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for chunk in _chunks(path):
            if not chunk.isascii() or decoder.getstate()[0]:
                decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _legacy_encoding(path: Path) -> str:
    """For bytes that are not all UTF-8: damaged UTF-8, Windows-1252, or something only the sender knows."""
    high = sound = foreign = 0
    for chunk in _chunks(path):
        if chunk.isascii():
            continue
        if not high and _is_binary(chunk[:_HEAD]):
            raise Unreadable(_NOT_TEXT)
        high += len(chunk.translate(None, _ASCII))
        sound += sum(map(len, _UTF8_LETTER.findall(chunk)))
        foreign += sum(len(run) for run in _NOT_WESTERN.findall(chunk) if not _is_western(run))
    if sound * 10 >= high > foreign * 2 or sound * 2 >= high or (high == 1 and _is_cut_short(path)):
        return "utf-8"
    if foreign * 20 > high:
        raise Unreadable(
            "its encoding is not UTF-8, UTF-16 or Windows-1252. Name it in `read.encoding`, "
            "such as cp1250, cp1251 or shift_jis, or ask for UTF-8"
        )
    return "cp1252"


def _is_western(run: bytes) -> bool:
    return len(run) > 2 and bool(_WESTERN_RUN.fullmatch(run))


def _is_cut_short(path: Path) -> bool:
    """Whether it ends in the first half of a two-byte UTF-8 letter, which no Western word ends in."""
    with path.open("rb") as stream:
        stream.seek(-1, 2)
        return stream.read() in (b"\xc2", b"\xc3")


def _transcode(session: Session, path: Path, encoding: str) -> Path:
    decoder = codecs.getincrementaldecoder(encoding)("lakegate")
    with scratch_file(session) as (copy, target):
        try:
            for chunk in _chunks(path):
                target.write(decoder.decode(chunk).encode())
            target.write(decoder.decode(b"", final=True).encode())
        except UnicodeError as error:
            raise Unreadable(f"it is not {encoding} text ({error}). Correct `read.encoding`") from error
    return copy


def line_chunks(path: Path, request: Request, start: int = 0) -> Iterator[bytes]:
    """The file from `start`, in pieces that end where a line does."""
    limit = request.limits.record_size
    rest = b""
    with path.open("rb") as stream:
        stream.seek(start)
        while data := stream.read(max(CHUNK, len(rest))):
            data = rest + data
            if len(data) > limit and max(map(len, data.splitlines())) > limit:
                raise request.over("record_size", "a record is longer than")
            cut = (data.rfind(b"\n") + 1) or (data.rfind(b"\r", 0, -1) + 1)
            rest = data[cut:]
            if cut:
                yield data[:cut]
    if rest:
        yield rest


def line_end(text: bytes) -> bytes:
    """The commonest line end."""
    both = text.count(b"\r\n")
    counts = {b"\n": text.count(b"\n") - both, b"\r\n": both, b"\r": text.count(b"\r") - both}
    return max(counts, key=counts.__getitem__)


def read_csv(path: Path, columns: list[str], delimiter: str, longest: int, skip: int = 0) -> str:
    """A SELECT of a file with exactly one sound record to a line, numbered from 1 in `_lg_row`.

    With no delimiter, each line is one value.
    """
    types = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in columns)
    quote = literal('"' if delimiter else "")
    room = longest + 1024
    return (
        f"SELECT row_number() OVER () AS _lg_row, * FROM read_csv({path_literal(path)}, "
        f"columns = {{{types}}}, delim = {literal(delimiter)}, quote = {quote}, escape = {quote}, "
        f"skip = {skip}, max_line_size = {room}, buffer_size = {4 * room}, header = false, "
        "auto_detect = false, compression = 'none', hive_partitioning = false)"
    )
