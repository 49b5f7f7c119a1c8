"""The log, differences between commits, and lineage."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING
from uuid import UUID

from lakegate.cli.output import say, say_table, when

if TYPE_CHECKING:
    from lakegate import DataUnit, Lineage, LogEntry, TableDiff

_DEEPEST_INDENT = 20
_MOST_COLUMNS = 7


def render_log(entries: Sequence["LogEntry"]) -> None:
    if not entries:
        say("Nothing has happened yet.")
        return
    rows = [
        (
            when(entry.time),
            entry.commit or "",
            entry.actor,
            entry.action,
            entry.subject + (f": {entry.reason}" if entry.reason else ""),
        )
        for entry in entries
    ]
    say_table(["time", "commit", "who", "did", "what and why"], rows, widest=200)


def render_diffs(diffs: Sequence["TableDiff"]) -> None:
    for diff in diffs:
        say((diff.table, "bold"))
        render_diff(diff, 2)
    if not diffs:
        say("No rows differ.")


def render_diff(diff: "TableDiff", indent: int) -> None:
    parts = [f"{diff.added:,} added, {diff.removed:,} removed, {diff.changed:,} changed"]
    parts += [
        f"{word} columns: {', '.join(names)}"
        for word, names in (("new", diff.columns_added), ("lost", diff.columns_removed))
        if names
    ]
    say(" " * indent, "; ".join(parts))
    if diff.sample:
        names = telling_columns(diff.sample)
        say_table(
            ["", *names], [[row[name] for name in ("_change", *names)] for row in diff.sample], indent, 24
        )


def telling_columns(rows: Sequence[Mapping[str, str | None]]) -> list[str]:
    """Choose the columns to print: first those that a change touches, then others that hold a value."""
    names = list(rows[0])[1:]
    changes = [(old, new) for old, new in pairwise(rows) if (old["_change"], new["_change"]) == ("-", "+")]

    def rank(name: str) -> tuple[bool, bool]:
        return all(old[name] == new[name] for old, new in changes), all(row[name] is None for row in rows)

    chosen = sorted(names, key=rank)[:_MOST_COLUMNS]
    return [name for name in names if name in chosen]


def render_tree(lineage: "Lineage") -> None:
    units = {unit.id: unit for unit in lineage.units}
    sides = [
        ("Built from", [(built, source) for source, built in lineage.upstream]),
        ("Used by", list(lineage.downstream)),
    ]
    for title, edges in sides:
        if edges:
            say((f"{title}:", "dim"))
            _render_branches(lineage.roots, edges, units)
    if not (lineage.upstream or lineage.downstream):
        _render_branches(lineage.roots, [], units)


def _render_branches(
    roots: Sequence[UUID], edges: Iterable[tuple[UUID, UUID]], units: Mapping[UUID, "DataUnit"]
) -> None:
    children: dict[UUID, list[UUID]] = {}
    for parent, child in sorted(edges, key=lambda edge: (units[edge[1]].ref, units[edge[1]].published_time)):
        children.setdefault(parent, []).append(child)
    shown: set[UUID] = set()
    pending = [(root, "", "") for root in reversed(roots)]  # A stack, since a chain may be very long.
    while pending:
        id, branch, stem = pending.pop()
        unit, below = units[id], children.get(id, [])
        again = " (as above)" if id in shown and bool(below) else ""
        say(
            (branch, "dim"),
            (unit.ref, "bold"),
            (f"  {str(id)[:8]}  {unit.publisher}", "dim"),
            (_flags(unit), "yellow"),
            again,
        )
        if id not in shown:
            shown.add(id)
            stem = stem[-3 * _DEEPEST_INDENT :]
            pending += [(child, stem + "└─ ", stem + "   ") for child in below[-1:]]
            pending += [(child, stem + "├─ ", stem + "│  ") for child in reversed(below[:-1])]


def _flags(unit: "DataUnit") -> str:
    if unit.is_recalled or unit.is_dirty:
        return "  recalled" if unit.is_recalled else "  dirty"
    return "" if unit.is_current else "  not current"


def render_mermaid(lineage: "Lineage") -> None:
    say("flowchart LR")
    for unit in lineage.units:
        label = "<br>".join(
            map(_mermaid_text, filter(None, [unit.ref, unit.publisher, _flags(unit).strip()]))
        )
        say(f'  u{unit.id.hex}["{label}"]')
    for source, built in dict.fromkeys([*lineage.upstream, *lineage.downstream]):
        say(f"  u{source.hex} --> u{built.hex}")


def _mermaid_text(text: str) -> str:
    return "".join(
        character if character.isalnum() or character in " ._-/@" else f"#{ord(character)};"
        for character in text
    )
