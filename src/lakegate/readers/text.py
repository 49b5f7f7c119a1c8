"""Text in any encoding as UTF-8, a chunk of whole lines at a time."""

import codecs
import re
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from lakegate.engine import Session, literal
from lakegate.engine.scan import path_literal
from lakegate.readers.files import CHUNK, first_bytes, scratch_file
from lakegate.readers.source import Request
from lakegate.readers.unreadable import Unreadable
from lakegate.units import Quoted, Reason
from lakegate.units.wording import FileCode, TextCode

UNDECODABLE = b"\0"
"""Stands in for bytes that are not text in the file's encoding, which makes their record malformed."""
SUBSTITUTE = "\x1a"
"""Takes its place in lines that the engine reads whole, and would split at a NUL."""

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_GUESS = "cp1252"
# ASCII is listed, though it is UTF-8, because the library then settles on UTF-8 without trying the rest.
_NARROW = ["ascii", "utf_8", _GUESS]
_WIDE = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_SAMPLE_SIZE = 1 << 16
_LOOKAHEAD = 1 << 10
_REST_OF_CHARACTER = re.compile(rb"(?s)(?:....)*?(?=[\0-\x7f]{2})|[\x80-\xbf]*")
"""Runs up to a place that is between characters in every Unicode encoding, or failing that, in UTF-8."""
_CONTROLS = bytes([0, *range(2, 9), *range(14, 26), 27])
# `split` passes over runs of white space at no cost, so the breaks become that, and digits stand in for it.
_BREAKS_AS_SPACES = bytes.maketrans(b'0123456789,;|"' + b" \v\f", b" " * 14 + b"012")
_SPACES_BACK = bytes.maketrans(b"012", b" \v\f")

codecs.register_error("lakegate", lambda error: ("\0", getattr(error, "end", 0)))


class Decoded(NamedTuple):
    path: Path
    """The text as valid UTF-8, with no byte order mark."""
    encoding: str
    """The encoding that it was sent in."""
    warnings: tuple[Reason, ...] = ()
    doubts: tuple[Reason, ...] = ()


def as_utf8(session: Session, path: Path, request: Request) -> Decoded:
    """Decode a file by its byte order mark, `read.encoding`, its recorded encoding, or else by detection.

    Raises Unreadable if it is not text, if no encoding fits, or if a guessed one garbles it.
    """
    start = first_bytes(path, 4)
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)
    declared = marked or request.options.encoding
    known = declared or request.recorded.get("encoding")
    non_ascii = next((chunk for chunk in _character_chunks(path) if not chunk.isascii()), None)
    encoding = known or _detect_encoding(non_ascii or first_bytes(path, _SAMPLE_SIZE))
    is_utf8 = codecs.lookup(encoding).name == "utf-8" and (non_ascii is None or _is_valid_utf8(path))
    utf8 = path if is_utf8 else _transcode(session, path, encoding)
    if _is_binary(first_bytes(utf8, _SAMPLE_SIZE)):
        raise Unreadable.of(FileCode.FILE_IS_NOT_TEXT)
    is_new_guess = not known and encoding == _GUESS
    if is_new_guess:
        _refuse_garbled(path)
    is_guess = is_new_guess or (not declared and request.recorded.get("encoding_guessed"))
    if is_guess and (phrase := next(_non_ascii_phrases(path), None)):
        return Decoded(utf8, encoding, (_showing(TextCode.ENCODING_GUESSED, phrase),))
    is_code_page = not codecs.lookup(encoding).name.startswith("utf")
    if declared and is_code_page and non_ascii and request.rules > 1 and _is_valid_utf8(path):
        phrase = next(_non_ascii_phrases(path, encoding))
        return Decoded(utf8, encoding, doubts=(_showing(TextCode.TEXT_IS_UTF8, phrase, encoding),))
    return Decoded(utf8, encoding)


def is_encoding(name: str) -> bool:
    """Return whether a name is that of a text encoding that can be read in pieces."""
    try:
        "".encode(name)
        codecs.getincrementaldecoder(name)
    except (LookupError, ValueError):
        return False
    return True


def _detect_encoding(sample: bytes) -> str:
    if sample.isascii() and b"\0" not in sample:  # Every candidate reads it alike.
        return "utf-8"
    import charset_normalizer

    # Any wide table has a NUL in each line end. Without this, a short ASCII file can pass for Chinese UTF-16.
    candidates = _NARROW + _WIDE if 2 * sample.count(b"\0") > sample.count(b"\n") else _NARROW
    match = charset_normalizer.from_bytes(sample, cp_isolation=candidates).best()
    if match is None:
        raise Unreadable.of(FileCode.FILE_IS_NOT_TEXT if _is_binary(sample) else TextCode.ENCODING_UNKNOWN)
    return "utf-8" if match.encoding == "ascii" else codecs.lookup(match.encoding).name


def _refuse_garbled(path: Path) -> None:
    from ftfy.badness import is_bad

    # Text that is valid UTF-8 throughout is garbled by any code page, though it may not look so.
    phrases = _non_ascii_phrases(path)
    if garbled := next(phrases if _is_valid_utf8(path) else filter(is_bad, phrases), None):
        raise Unreadable(_showing(TextCode.ENCODING_GARBLED, garbled))


def _non_ascii_phrases(path: Path, encoding: str = _GUESS) -> Iterator[str]:
    """Yield the text between digits and delimiters that depends on the encoding, without most repeats."""
    for chunk in _character_chunks(path):
        if not chunk.isascii():
            phrases = dict.fromkeys(filterfalse(bytes.isascii, chunk.translate(_BREAKS_AS_SPACES).split()))
            yield from (phrase.translate(_SPACES_BACK).decode(encoding, "replace") for phrase in phrases)


def _showing(code: TextCode, phrase: str, encoding: str = _GUESS) -> Reason:
    """Return a reason that quotes the longest word of the phrase that is not ASCII."""
    word = max(re.findall(r"[^ ]{,20}[^\0-\x7f][^ ]{,20}", phrase), key=len, default=phrase[:40])
    return Reason.of(code, encoding=encoding, word=Quoted(word))


def _is_binary(head: bytes) -> bool:
    """Whether it has many control characters, or a NUL in its header. A stray one spoils only its record."""
    head = head.rstrip(b"\0") or head
    controls = len(head) - len(head.translate(None, _CONTROLS))
    return bool(re.match(rb"[^{\r\n\0]*\0", head)) or controls > max(8, len(head) // 20)


def _character_chunks(path: Path) -> Iterator[bytes]:
    """Yield the file in pieces that end between characters, so that each can be judged alone."""
    with path.open("rb") as stream:
        while chunk := stream.read(_SAMPLE_SIZE):
            if not chunk[-2:].isascii():
                ahead = stream.read(_LOOKAHEAD)
                rest = _REST_OF_CHARACTER.match(ahead)
                assert rest  # The pattern matches even nothing.
                stream.seek(rest.end() - len(ahead), 1)
                chunk += rest[0]
            yield chunk


def _is_valid_utf8(path: Path) -> bool:
    try:
        for chunk in _character_chunks(path):
            if not chunk.isascii():
                chunk.decode()
    except UnicodeDecodeError:
        return False
    return True


def _transcode(session: Session, path: Path, encoding: str) -> Path:
    decoder = codecs.getincrementaldecoder(encoding)("lakegate")
    with scratch_file(session) as (copy, target):
        try:
            for chunk in _character_chunks(path):
                target.write(decoder.decode(chunk).encode())
            target.write(decoder.decode(b"", final=True).encode())
        except UnicodeError as error:
            code = TextCode.NOT_DECLARED_ENCODING
            raise Unreadable.of(code, encoding=encoding, error=Quoted(error)) from error
    return copy


def line_chunks(path: Path, request: Request, start: int = 0) -> Iterator[bytes]:
    """Yield the file from `start`, in pieces that end where a line does."""
    limit = request.limits.record_size
    rest = b""
    with path.open("rb") as stream:
        stream.seek(start)
        while data := stream.read(max(CHUNK, len(rest))):
            data = rest + data
            if len(data) > limit and max(map(len, data.splitlines())) > limit:
                raise Unreadable.of(FileCode.RECORD_TOO_LONG, limit=limit)
            cut = (data.rfind(b"\n") + 1) or (data.rfind(b"\r", 0, -1) + 1)
            rest = data[cut:]
            if cut:
                yield data[:cut]
    if rest:
        yield rest


def plain_lines(session: Session, path: Path, request: Request) -> tuple[Path, int]:
    """Return the file with LF line ends and no NUL, and a bound on the length of its lines."""
    longest, is_plain = 0, True
    for chunk in line_chunks(path, request):
        longest = max(longest, len(chunk))
        is_plain = is_plain and b"\r" not in chunk and UNDECODABLE not in chunk
    if not is_plain:
        with scratch_file(session) as (copy, target):
            for chunk in line_chunks(path, request):
                lines = chunk.replace(UNDECODABLE, SUBSTITUTE.encode())
                target.write(lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        path = copy
    return path, longest


def line_end(text: bytes) -> bytes:
    """Return the commonest line end."""
    crlf = text.count(b"\r\n")
    counts = {b"\n": text.count(b"\n") - crlf, b"\r\n": crlf, b"\r": text.count(b"\r") - crlf}
    return max(counts, key=counts.__getitem__)


def read_csv(path: Path, columns: list[str], delimiter: str, longest: int, skip: int = 0) -> str:
    """Return a FROM item for a file with exactly one sound record to a line.

    With no delimiter, each line is one value.
    """
    types = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in columns)
    quote = literal('"' if delimiter else "")
    room = longest + 1024
    return (
        f"read_csv({path_literal(path)}, "
        f"columns = {{{types}}}, delim = {literal(delimiter)}, quote = {quote}, escape = {quote}, "
        f"skip = {skip}, max_line_size = {room}, buffer_size = {4 * room}, header = false, "
        "auto_detect = false, compression = 'none', hive_partitioning = false)"
    )


def with_lines(table: str, first_line: int = 1) -> str:
    """Return a SELECT of what `read_csv` gives, and `_line`."""
    return f"SELECT row_number() OVER () + {first_line - 1} AS _line, * FROM {table}"
