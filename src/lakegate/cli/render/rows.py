"""A query's rows as a table, CSV or JSON."""

import csv
import sys
from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from lakegate.cli.output import say, say_table
from lakegate.errors import counted
from lakegate.lake.value_text import csv_cell, to_json

if TYPE_CHECKING:
    from lakegate import Rows

_MOST_ON_SCREEN = 1_000


def render_rows(rows: "Rows", format: str) -> None:
    from lakegate.lake.rows import exact_rows

    with rows:
        render = {"table": _table, "csv": _csv, "json": _json}[format]
        render([name for name, _ in rows.schema], exact_rows(rows))


def _table(names: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    shown = list(islice(rows, _MOST_ON_SCREEN if sys.stdout.isatty() else None))
    if names[-1:] == ["explain_value"]:
        say("\n".join(row[-1] for row in shown))
        return
    say_table(names, shown, widest=80 if sys.stdout.isatty() else sys.maxsize)
    more = " and more; use --format csv for all" if next(rows, None) is not None else ""
    if sys.stdout.isatty():
        say((f"({counted(len(shown), 'row')}{more})", "dim"))


def _csv(names: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows(map(csv_cell, row) for row in chain([names], rows))


def _json(names: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    keys: list[str] = []
    for name in names:  # An object's keys must differ, or a reader loses a column.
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
