"""Differences as Markdown."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from lakegate.cli.render.history import telling_columns

if TYPE_CHECKING:
    from lakegate import TableDiff


def render_diffs(diffs: Sequence["TableDiff"]) -> None:
    if not diffs:
        print("No rows differ.")
        return
    summary = [
        [
            diff.table,
            *(f"{count:,}" for count in (diff.added, diff.removed, diff.changed)),
            *map(", ".join, (diff.columns_added, diff.columns_removed)),
        ]
        for diff in diffs
    ]
    print(_table(["table", "added", "removed", "changed", "new columns", "lost columns"], summary))
    for diff in (diff for diff in diffs if diff.sample):
        names = telling_columns(diff.sample)
        rows = ([row[name] for name in ("_change", *names)] for row in diff.sample)
        print(f"\n**{_text(diff.table)}**\n\n{_table(['', *names], rows)}")


def _table(header: Sequence[str], rows: Iterable[Sequence[str | None]]) -> str:
    lines = [map(_text, header), ["---"] * len(header), *(map(_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _text(value: str | None) -> str:
    """A cell must not become a link, an image, a mention or another column."""
    if value is None:
        return "*NULL*"
    printable = "".join(char if char.isprintable() else " " for char in value)
    if not re.search(r"[\\`*\[\]<>|~$&@#]|://|www\.|(?<!\w)_|_(?!\w)|:[\w+-]*[a-z]\w*:", printable):
        return printable
    fence = "`" * (max(map(len, re.findall("`+", printable)), default=0) + 1)
    return f"{fence} {printable} {fence}".replace("|", "\\|")
