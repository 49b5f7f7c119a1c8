"""How results look in a notebook. Every value is escaped: file names and cells are other people's text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from html import escape
from typing import Any

_MOST_ROWS = 20
_WIDEST_CELL = 200
_TELLING = (
    *("ref", "table", "name", "partition", "state", "status", "cause", "rows", "rows_accepted"),
    *("rows_quarantined", "built", "withdrawn", "last_arrival", "is_late", "reason", "message", "url"),
)
"""The fields that stand for a result when it is one row among others."""


class Displayed:
    """Shows a dataclass as a table of its fields that have a value."""

    def _repr_html_(self) -> str:
        rows = (
            f"<tr><th>{name}</th><td style='text-align:left'>{_value(value)}</td></tr>"
            for name, value in vars(self).items()
            if value not in (None, (), {})
        )
        return f"<table><caption>{type(self).__name__}</caption>{''.join(rows)}</table>"


def rows_html(relation: Any) -> str:
    """The first rows of a DuckDB relation."""
    rows = relation.limit(_MOST_ROWS + 1).fetchall()
    return _table(relation.columns, rows, "more rows")


def _value(value: object) -> str:
    if isinstance(value, tuple) and value and is_dataclass(value[0]):
        present = {field.name for field in fields(value[0])}
        present -= {"name"} if "ref" in present else set()
        names = [name for name in _TELLING if name in present]
        rows = [[getattr(item, name) for name in names] for item in value[: _MOST_ROWS + 1]]
        return _table(names, rows, f"{len(value):,} in all")
    return _cell(value)


def _table(header: Iterable[str], rows: Sequence[Sequence[object]], more: str) -> str:
    head = "".join(f"<th>{_cell(name)}</th>" for name in header)
    body = "".join(
        f"<tr>{''.join(f'<td>{_cell(cell)}</td>' for cell in row)}</tr>" for row in rows[:_MOST_ROWS]
    )
    return f"<table><tr>{head}</tr>{body}</table>" + (f"<p>… {more}</p>" if len(rows) > _MOST_ROWS else "")


def _cell(value: object) -> str:
    text = "" if value is None else _plain(value)
    return escape(text if len(text) <= _WIDEST_CELL else f"{text[:_WIDEST_CELL]}…")


def _plain(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_plain(item)}" for key, item in value.items())
    if isinstance(value, tuple):
        return ", ".join(
            " ".join(map(_plain, item)) if isinstance(item, tuple) else _plain(item) for item in value
        )
    return str(value)
