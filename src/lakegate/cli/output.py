"""Printing. Text from files is never markup, and never reaches a terminal as a control code."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from lakegate.lake.display import printable
from lakegate.lake.value_text import cell_text, to_json

Piece = str | tuple[str, str]
"""Text, or text and a Rich style."""

_WIDEST_CELL = 60
MOST_LISTED = 20


def say(*pieces: Piece, error: bool = False) -> None:
    """Print one line. It is never wrapped, so commands and names can be copied and searched for."""
    stream = sys.stderr if error else sys.stdout
    styled = [
        (printable(piece), "") if isinstance(piece, str) else (printable(piece[0]), piece[1])
        for piece in pieces
    ]
    if not stream.isatty():
        print("".join(text for text, _ in styled).rstrip(), file=stream)
        return
    from rich.console import Console
    from rich.text import Text

    Console(file=stream, soft_wrap=True).print(Text.assemble(*styled))


def complain(level: str, message: str) -> None:
    say((f"{level}: ", "bold red" if level == "error" else "yellow"), message, error=True)


def say_unlisted(total: int) -> None:
    """After the first `MOST_LISTED` of `total` items, say how many are left out."""
    if total > MOST_LISTED:
        say(f"... and {total - MOST_LISTED:,} more; --json lists them all.")


def say_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], indent: int = 0, widest: int = _WIDEST_CELL
) -> None:
    """Print aligned columns, with numbers to the right. An empty header prints no header line."""
    from rich.cells import cell_len

    values = [list(row) for row in rows]
    lines = [[_cell(value, widest) for value in row] for row in ([header] if header else []) + values]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [all(_is_number(row[index]) for row in values) for index in range(len(widths))]
    for number, line in enumerate(lines):
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (
            gap + cell if right else cell + gap for cell, gap, right in zip(line, gaps, numeric, strict=True)
        )
        say(" " * indent, ("  ".join(cells).rstrip(), "dim" if header and number == 0 else ""))


def _is_number(value: object) -> bool:
    return value is None or bool(re.fullmatch(r"-?[\d,]+(\.\d+)?(e[-+]?\d+)?%?", cell_text(value)))


def _cell(value: object, widest: int) -> str:
    text = "NULL" if value is None else printable(cell_text(value)).replace("\n", "\\n")
    return text if len(text) <= widest else text[: widest - 1] + "…"


def when(moment: datetime | None) -> str:
    return "never" if moment is None else f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def print_json(value: object) -> None:
    print(to_json(value))


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    """Yield a callback that draws a progress bar on standard error, or None if that is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from time import monotonic

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    text = TextColumn("{task.description}", markup=False)
    columns = (
        text,
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[rate]}"),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task, began = bar.add_task("", visible=False, rate=""), monotonic()

        def report(step: str, done: int, total: int) -> None:
            nonlocal began
            if done == 0:
                began = monotonic()
                bar.reset(task, total=total, description=step, visible=True, rate="")
            else:
                bar.update(task, completed=done, rate=f"{done / max(monotonic() - began, 1e-6):,.1f}/s")

        yield report
