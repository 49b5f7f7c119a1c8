"""A query's rows as a table, CSV or JSON."""

import csv
import sys
from itertools import islice
from typing import TYPE_CHECKING

from lakegate.cli.output import say, say_table, to_json
from lakegate.errors import counted
from lakegate.spreadsheets import inert

if TYPE_CHECKING:
    from lakegate import Rows

_MOST_ON_SCREEN = 1_000


def render_rows(rows: "Rows", format: str) -> None:
    with rows:
        {"table": _table, "csv": _csv, "json": _json}[format](rows)


def _table(rows: "Rows") -> None:
    names, remaining = [name for name, _ in rows.schema], iter(rows)
    shown = list(islice(remaining, _MOST_ON_SCREEN if sys.stdout.isatty() else None))
    if names[-1:] == ["explain_value"]:
        say("\n".join(row[-1] for row in shown))
        return
    say_table(names, shown, widest=80 if sys.stdout.isatty() else sys.maxsize)
    more = " and more; use --format csv for all" if next(remaining, None) is not None else ""
    if sys.stdout.isatty():
        say((f"({counted(len(shown), 'row')}{more})", "dim"))


def _csv(rows: "Rows") -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(inert(name) for name, _ in rows.schema)
    for row in rows:
        writer.writerow(
            inert(value)
            if isinstance(value, str)
            else to_json(value)
            if isinstance(value, list | dict | bool)
            else value
            for value in row
        )


def _json(rows: "Rows") -> None:
    keys: list[str] = []
    for name, _ in rows.schema:  # An object's keys must differ, or a reader loses a column.
        keys.append(
            next(
                key
                for suffix in range(len(keys) + 1)
                if (key := f"{name}_{suffix}" if suffix else name) not in keys
            )
        )
    separator = "["
    for row in rows:
        sys.stdout.write(separator + to_json(dict(zip(keys, row, strict=True))))
        separator = ",\n "
    print("[]" if separator == "[" else "]")
