"""Finding the first and last lines in which a sender describes its file, and taking them out of it."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lakegate.engine import Session
from lakegate.readers.csv_grammar import count_lines
from lakegate.readers.dialect import SEP_LINE
from lakegate.readers.figures import Figures, find_figures, in_full
from lakegate.readers.files import scratch_file
from lakegate.readers.headers import RECORDS_ABOVE, count_known
from lakegate.readers.source import PADDING, ControlLine, Request, Source
from lakegate.readers.text import line_chunks

CONTROL_LINES = "control_lines"
"""In `Source.detected`: the number of the line that each pattern took, or None if it was missing."""

_SETTINGS = ("first_line", "last_line")
_PADDING = PADDING + "\0\x1a\ufeff"
_DELIMITERS = ",;|\t"
_LONGEST = 1 << 16
"""A longer line is no control line."""
_MOST_EMPTY_FIELDS = 8
"""How many of a line's trailing delimiters a pattern may ask for, short of all of them."""


class _Line(NamedTuple):
    number: int
    text: str


def take_control_lines(
    session: Session, path: Path, request: Request
) -> tuple[Path, tuple[ControlLine, ...]]:
    """Return UTF-8 text without its control lines, and those lines. Every other line keeps its number."""
    lines: list[ControlLine] = []
    if any(_pattern(request, setting) for setting in _SETTINGS):
        head, tail = _outer_lines(path, request)
    else:
        head, tail = [], []
    for setting, candidates in zip(_SETTINGS, (head, tail), strict=True):
        taken = [line.number for line in lines]
        free = [candidate for candidate in candidates if candidate.number not in taken]
        if line := _control_line(session, request, setting, free):
            lines.append(line)
    numbers = {line.setting: line.number for line in lines}
    if any(numbers.values()):
        path = _copy_without(session, path, request, numbers.get("first_line"), numbers.get("last_line"))
    return path, tuple(lines)


def missing_control_lines(request: Request) -> tuple[ControlLine, ...]:
    """Return the control lines that a file with no lines at all lacks."""
    return tuple(ControlLine(setting, None) for setting in _SETTINGS if _is_required(request, setting))


def with_control_lines(source: Source, lines: tuple[ControlLine, ...]) -> Source:
    numbers = {CONTROL_LINES: {line.setting: line.number for line in lines}} if lines else {}
    return replace(source, control_lines=lines, detected=source.detected | numbers)


def past_control_lines(request: Request, lines: Sequence[ControlLine]) -> Request:
    """Return the request without a recorded header that has turned out to be a control line."""
    if not any(line.number and line.number == request.recorded.get("header_row") for line in lines):
        return request
    outdated = ("header_row", "delimiter", RECORDS_ABOVE)
    return replace(
        request, recorded={key: value for key, value in request.recorded.items() if key not in outdated}
    )


def _pattern(request: Request, setting: str) -> str | None:
    return getattr(request.control, setting, None)


def _is_required(request: Request, setting: str) -> bool:
    """Whether the file must have this line. One that was published before the pattern was set need not."""
    is_older = request.recorded and setting not in request.recorded.get(CONTROL_LINES, {})
    return bool(_pattern(request, setting)) and not is_older


def _control_line(
    session: Session, request: Request, setting: str, lines: Sequence[_Line]
) -> ControlLine | None:
    """Return what a setting finds in `lines`, the outermost first; None if the setting does not apply."""
    pattern, is_required = _pattern(request, setting), _is_required(request, setting)

    def figures_in(line: _Line) -> Figures | None:
        if not pattern or len(line.text) > _LONGEST:
            return None
        return find_figures(session, in_full(pattern), _spellings(line.text, request))

    figures, text = (figures_in(lines[0]), lines[0].text) if lines else (None, "")
    if number := request.recorded.get(CONTROL_LINES, {}).get(setting):
        return ControlLine(setting, number, figures or (), text)
    if figures is None:
        return ControlLine(setting, None, text=text) if is_required else None
    if is_required:
        return ControlLine(setting, lines[0].number, figures, text)
    # A loose pattern must not cost a published file its header or a record.
    fits_any_line = not figures and all(figures_in(line) is not None for line in lines[1:]) and len(lines) > 1
    if fits_any_line or _was_header(lines[0], request):
        return None
    return ControlLine(setting, lines[0].number, figures, text, is_new=True)


def _was_header(line: _Line, request: Request) -> bool:
    if line.number != request.recorded.get("header_row"):
        return False
    cells = line.text.split(request.recorded.get("delimiter"))
    return not request.expected or bool(count_known(cells, request.expected))


def _spellings(text: str, request: Request) -> list[str]:
    """Return the line as it may have been before a spreadsheet added padding, empty fields or quotes."""
    fillers = _PADDING + _DELIMITERS + (request.options.delimiter or "")
    spellings = []
    for line in (text, text.replace('"', "")):
        trimmed = line.strip(_PADDING)
        shortest = len(trimmed.rstrip(fillers))
        spellings += [trimmed[: shortest + kept] for kept in range(_MOST_EMPTY_FIELDS + 1)]
        spellings += [trimmed, line]
    return spellings


def _outer_lines(path: Path, request: Request) -> tuple[list[_Line], list[_Line]]:
    """Return the first two and the last two lines that are not blank, each pair from the outside in."""
    blank = _PADDING + _DELIMITERS + '"' + (request.options.delimiter or "")

    def filled(lines: Iterable[tuple[int, bytes]]) -> Iterator[_Line]:
        for number, line in lines:
            if line.decode().strip(blank) and not (number == 1 and SEP_LINE.match(line + b"\n")):
                yield _Line(number, line.decode())

    head: list[_Line] = []
    last_chunks: deque[tuple[int, bytes]] = deque(maxlen=2)
    for start, chunk in _numbered_chunks(path, request):
        if len(head) < 2:
            head += islice(filled(enumerate(chunk.splitlines(), start)), 2 - len(head))
        if chunk.strip(blank.encode()):
            last_chunks.append((start, chunk))
    last_lines = [line for start, chunk in last_chunks for line in enumerate(chunk.splitlines(), start)]
    return head, list(islice(filled(reversed(last_lines)), 2))


def _numbered_chunks(path: Path, request: Request) -> Iterator[tuple[int, bytes]]:
    """Yield chunks of whole lines, each with the number of its first."""
    start = 1
    for chunk in line_chunks(path, request):
        yield start, chunk
        start += count_lines(chunk)


def _copy_without(
    session: Session, path: Path, request: Request, first: int | None, last: int | None
) -> Path:
    """Copy the text with line `first` made blank, up to line `last`."""
    with scratch_file(session) as (copy, target):
        for start, chunk in _numbered_chunks(path, request):
            numbers = range(start, start + count_lines(chunk) + (not chunk.endswith((b"\n", b"\r"))))
            if (first or 0) not in numbers and (last or 0) not in numbers:
                target.write(chunk)
                continue
            lines = chunk.splitlines(keepends=True)
            if first and first in numbers:
                line = lines[first - start]
                lines[first - start] = b" " + line[len(line.rstrip(b"\r\n")) :]
            if last and last in numbers:
                target.writelines(lines[: last - start])
                break
            target.writelines(lines)
    return copy
