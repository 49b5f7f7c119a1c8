"""A row of totals under a table, which would double every sum if it were taken for a record."""

import re
from collections.abc import Sequence
from dataclasses import replace

from lakegate.engine import Session
from lakegate.readers.headers import is_figures
from lakegate.readers.source import FAULT, Source

_LABEL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|totaal|totale):?")


def mark_totals(session: Session, source: Source, last: Sequence[str]) -> Source:
    """`last` is the last record. It must have a gap, and only figures after its label, to be doubted."""
    filled = [cell.strip() for cell in last if cell.strip()]
    figures = ["0" if cell.startswith("=") else cell for cell in filled[1:]]
    if len(filled) == len(last) or not (is_figures(figures) and _LABEL.fullmatch(filled[0])):
        return source
    (line,) = session.row(f"SELECT coalesce(max(_line), 0) FROM ({source.rows})")
    fault = f"if(_line = {line}, 'the record is a row of totals', {FAULT})"
    return replace(source, rows=f"SELECT * REPLACE ({fault} AS {FAULT}) FROM ({source.rows})")
